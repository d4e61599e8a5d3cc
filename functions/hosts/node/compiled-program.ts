import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { Script } from "node:vm";
import { importFile } from "./import-file.ts";

/** The files beside the launcher. The program is the text of one function, whose parameters these are. */
export const program = {
  text: "program.js",
  /** V8 would also take bytecode from another build of its version, which may crash it. */
  code: `program-${process.version}-${process.platform}-${process.arch}.cache`,
  parameters: "require, programUrl, importOfLauncher",
};

/**
 * Runs the built command line with the bytecode that the build has saved, which takes half as long as loading modules.
 * Another Node than the build's compiles the text itself.
 */
export function runCompiled(folder: URL): Script {
  const [url, code] = [new URL(program.text, folder), new URL(program.code, folder)];
  const cachedData = existsSync(code) ? readFileSync(code) : undefined;
  const script = new Script(readFileSync(url, "utf8"), { filename: fileURLToPath(url), cachedData });
  script.runInThisContext()(createRequire(url), url.href, importFile);
  return script;
}
