import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { messageOf } from "../../model/logger.ts";
import { savedElementId } from "../../model/saved-timeline.ts";
import { packagePath } from "../node/package.ts";

export interface Page {
  html: string;
  /** Its Content-Security-Policy, under which only its own script and style run. */
  policy: string;
}

function built(name: string): string {
  try {
    return readFileSync(packagePath(`dist/ui/${name}`), "utf8");
  } catch (error) {
    throw new Error(`the timeline's page is not built, so run "npm run build": ${messageOf(error)}`);
  }
}

const hashOf = (text: string): string => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;

const icon = `data:image/svg+xml,${encodeURIComponent(
  '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16"><path d="M1 3h9M4 8h11M7 13h6" stroke="#1f5eea" stroke-width="3"/></svg>',
)}`;

/**
 * The whole page in one text. With `saved` it shows that, and may reach no server. No text from the cluster is ever
 * written into the HTML, since base64 has no character that could end an element.
 */
export function page(saved?: Buffer): Page {
  const [script, style] = [built("main.js"), built("page.css")];
  const policy = [
    "default-src 'none'",
    `script-src ${hashOf(script)}`,
    `style-src ${hashOf(style)}`,
    `connect-src ${saved ? "'none'" : "'self'"}`,
    "img-src data:",
    "base-uri 'none'",
    "form-action 'none'",
    "require-trusted-types-for 'script'",
  ].join("; ");
  const html = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Rowplane</title>
<link rel="icon" href="${icon}">
<style>${style}</style>
<div id="root"><noscript>This timeline needs JavaScript.</noscript></div>
${saved ? `<script id="${savedElementId}" type="application/octet-stream">${saved.toString("base64")}</script>` : ""}
<script type="module">${script}</script>
</html>
`;
  return { html, policy };
}
