import { test } from "vitest";
import { expectDiagnosed, rarerSetUps } from "../support/broken-set-ups.ts";

test.each(rarerSetUps)("why gives the reason for %s", expectDiagnosed);
