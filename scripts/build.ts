import { bundle, bundlePage, bundlePortable, entries } from "./bundle.ts";
import { declare } from "./declarations.ts";

await bundle("dist");
await bundlePage("dist/ui");
await bundlePortable("dist/portable");
declare(Object.values(entries), "dist/types");
