import { spawn } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const openers: Partial<Record<NodeJS.Platform, string>> = { darwin: "open", win32: "explorer" };

/**
 * Opens a link in the user's browser, if there is one. Every user of the machine can read a program's arguments, so
 * the browser is given a private file that leads on to the link. The link must need no escaping in HTML but of `&`.
 */
export function openInBrowser(link: string): void {
  const hasScreen = process.platform in openers || process.env.DISPLAY || process.env.WAYLAND_DISPLAY;
  const program = process.env.BROWSER || (hasScreen && (openers[process.platform] ?? "xdg-open"));
  if (!program) return;
  const folder = mkdtempSync(join(tmpdir(), "rowplane-ui-"));
  process.once("exit", () => rmSync(folder, { recursive: true, force: true }));
  const file = join(folder, "open.html");
  const html = `<!doctype html><meta http-equiv="refresh" content="0; url=${link.replaceAll("&", "&amp;")}">\n`;
  writeFileSync(file, html, { mode: 0o600 });
  spawn(program, [file], { stdio: "ignore", detached: true })
    .on("error", () => console.error(`rowplane: cannot start ${program}, so open the link yourself`))
    .unref();
}
