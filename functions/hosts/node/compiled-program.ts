import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { Script } from "node:vm";
import { importFile } from "./import-file.ts";

/** The files beside the launcher. The program is the text of one function, whose parameters these are. */
export const program = {
  text: "program.js",
  code: "program.cache",
  parameters: "require, programUrl, importOfLauncher",
};

/**
 * Runs the built command line with the bytecode that the build has saved, which takes half as long as loading modules.
 * V8 compiles the text itself if the bytecode is for another version of it.
 */
export function runCompiled(folder: URL, cachedData?: Buffer): Script {
  const url = new URL(program.text, folder);
  const script = new Script(readFileSync(url, "utf8"), { filename: fileURLToPath(url), cachedData });
  script.runInThisContext()(createRequire(url), url.href, importFile);
  return script;
}
