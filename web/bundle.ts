// Builds the scripts that the Rust crates embed. With --check, fails if a committed script is out of date.

import { readFileSync, writeFileSync } from "node:fs";
import { buildSync } from "esbuild";

const OUTPUT_PATHS = {
  "src/report/main.ts": "../crates/report/assets/report.js",
  "src/report/table-page.ts": "../crates/report/assets/table.js",
  "src/app/main.ts": "../crates/server/assets/app.js",
};
const LICENSE_NOTICE = `/*! Includes parts of d3.\n${readFileSync("node_modules/d3-scale/LICENSE", "utf8")}*/\n`;

for (const [entryPoint, outputPath] of Object.entries(OUTPUT_PATHS)) {
  const options = {
    bundle: true,
    minify: true,
    target: "es2024",
    format: entryPoint.includes("app") ? "esm" : "iife",
  } as const;
  const { outputFiles, metafile } = buildSync({ ...options, entryPoints: [entryPoint], write: false, metafile: true });
  const hasLibraries = Object.keys(metafile.inputs).some((path) => path.startsWith("node_modules"));
  const script = (hasLibraries ? LICENSE_NOTICE : "") + outputFiles[0].text;
  if (!process.argv.includes("--check")) writeFileSync(outputPath, script);
  else if (readFileSync(outputPath, "utf8") !== script) throw new Error(`${outputPath} is out of date: npm run build`);
}
