// Writes the files that `warren dashboard` serves. With --check it fails if the committed ones differ.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { buildSync } from "esbuild";

const target = "../operator/warren/dashboard/static";

const { outputFiles, metafile } = buildSync({
  entryPoints: [
    { in: "src/main.tsx", out: "app" },
    { in: "src/styles/all.css", out: "app" },
  ],
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2023",
  lineLimit: 500,
  legalComments: "none",
  banner: { js: "/* Built from web/ by `make web`. licenses.txt has the licences of the libraries in it. */" },
  outdir: target,
  metafile: true,
  write: false,
});

const read = (...path) => readFileSync(join(...path), "utf8");

/** A library's own dependencies count too, since it may come with them built in. */
function withDependencies(name) {
  const { dependencies = {} } = JSON.parse(read("node_modules", name, "package.json"));
  return [name, ...Object.keys(dependencies).flatMap(withDependencies)];
}

const bundled = Object.keys(metafile.inputs).flatMap(
  (path) => path.match(/(?<=^node_modules\/)(?:@[^/]+\/)?[^/]+/) ?? [],
);
const licences = [...new Set(bundled.flatMap(withDependencies))].sort().map((name) => {
  const { version } = JSON.parse(read("node_modules", name, "package.json"));
  return `${name} ${version}\n\n${read("node_modules", name, "LICENSE").trim()}\n`;
});

const files = {
  ...Object.fromEntries(outputFiles.map((file) => [basename(file.path), file.text])),
  "index.html": read("src/index.html"),
  "icon.svg": read("src/icon.svg"),
  "licenses.txt": licences.join(`\n${"-".repeat(80)}\n\n`),
};

if (process.argv.includes("--check")) {
  const present = readdirSync(target);
  const stale = [...new Set([...present, ...Object.keys(files)])].filter(
    (name) => !present.includes(name) || read(target, name) !== files[name],
  );
  if (stale.length) {
    console.error(`The built pages are out of date (${stale.join(", ")}). Run: make web`);
    process.exit(1);
  }
} else {
  mkdirSync(target, { recursive: true });
  for (const [name, text] of Object.entries(files)) writeFileSync(join(target, name), text);
}
