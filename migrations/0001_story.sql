CREATE TABLE `__new_changes` (
	`revision` integer PRIMARY KEY NOT NULL,
	`key` text NOT NULL,
	`previous_revision` integer NOT NULL,
	`size` integer NOT NULL,
	`previous_size` integer NOT NULL,
	`at_ms` integer NOT NULL,
	`actor` text NOT NULL,
	`manager` text,
	`cause` integer,
	`other_causes` text,
	`state` text,
	`owner` text,
	`commit_id` text NOT NULL,
	`previous` text,
	CONSTRAINT "stale_write" CHECK(previous_revision >= 0)
);
--> statement-breakpoint
INSERT INTO `__new_changes` (`revision`, `key`, `previous_revision`, `size`, `previous_size`, `at_ms`, `actor`, `cause`, `commit_id`, `previous`)
SELECT `revision`, `key`, `previous_revision`, `size`, `previous_size`, `at_ms`, `actor`, `cause`, `commit_id`, `previous` FROM `changes`;
--> statement-breakpoint
DROP TABLE `changes`;
--> statement-breakpoint
ALTER TABLE `__new_changes` RENAME TO `changes`;
--> statement-breakpoint
CREATE INDEX `changes_by_key` ON `changes` (`key`);
--> statement-breakpoint
DELETE FROM `cursors` WHERE `name` = '@history';
--> statement-breakpoint
insert or replace into cursors values ('@format', 1, 2, null);
