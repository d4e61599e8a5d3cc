#!/usr/bin/env node
// Becomes `dist/cli.js`.
import { readFileSync } from "node:fs";
import { program, runCompiled } from "./node/compiled-program.ts";

const folder = new URL(".", import.meta.url);
runCompiled(folder, readFileSync(new URL(program.code, folder)));
