#!/usr/bin/env node
// Becomes `dist/cli.js`.
import { runCompiled } from "./node/compiled-program.ts";

runCompiled(new URL(".", import.meta.url));
