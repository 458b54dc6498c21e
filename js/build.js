// Bundles src/ into the Python package. --watch rebuilds on save; --check fails if the bundle is stale.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import * as esbuild from "esbuild";

const outdir = "../nbtools/widgets/static";
const common = {
  bundle: true,
  minify: true,
  format: "esm",
  target: ["chrome117", "firefox121", "safari16.4"],
};

/** Lets a script import a stylesheet as its minified text. */
const cssAsText = {
  name: "css-as-text",
  setup(build) {
    build.onLoad({ filter: /\.css$/, namespace: "file" }, async ({ path, suffix }) => {
      if (suffix !== "?text") return;
      const built = await esbuild.build({ ...common, entryPoints: [path], write: false, metafile: true });
      return {
        contents: built.outputFiles[0].text,
        loader: "text",
        watchFiles: Object.keys(built.metafile.inputs),
      };
    });
  },
};

const writeOrCheck = {
  name: "write-or-check",
  setup(build) {
    build.onEnd(({ outputFiles = [] }) => {
      for (const { path, text } of outputFiles) {
        if (existsSync(path) && readFileSync(path, "utf8") === text) continue;
        if (process.argv.includes("--check")) {
          console.error(`${basename(path)} is stale. Run "npm run build" in js/ and commit the result.`);
          process.exitCode = 1;
        } else {
          mkdirSync(outdir, { recursive: true });
          writeFileSync(path, text);
          console.log(`wrote ${basename(path)}`);
        }
      }
    });
  },
};

const entryPoints = [
  { in: "src/document_request.ts", out: "document" },
  { in: "src/loader.ts", out: "loader" },
  { in: "src/views.ts", out: "views" },
  { in: "src/views.css", out: "views" },
  { in: "src/voice/index.ts", out: "voice" },
].filter((entry) => existsSync(entry.in));

const options = { ...common, entryPoints, outdir, write: false, plugins: [cssAsText, writeOrCheck] };
if (process.argv.includes("--watch")) {
  await (await esbuild.context(options)).watch();
} else {
  await esbuild.build(options);
}
