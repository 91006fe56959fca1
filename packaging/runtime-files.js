// Lists the files in node_modules that the programs need at run time, except SQLite's addon.
// Each path ends with a NUL.
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { dirname, join } from "node:path";

const buildOnlyPackages = ["cmake-js", "node-addon-api", "prebuild-install"];
const unneededFiles = /^node_modules\/|\.(map|[cm]?ts)$|(^|\/)(?!licen[cs]e)[^/]*\.md$/i;
const neededSqliteFiles = /^(package\.json|LICENSE|lib\/.*)$/;

function locate(name, from) {
  const folder = join(from, "node_modules", name);
  if (existsSync(folder)) return folder;
  if (from === ".") throw new Error(`${name} is not installed. Run: npm run setup`);
  return locate(name, dirname(from));
}

// A loop over a Set also visits the items that it adds, so this finds indirect dependencies too.
const folders = new Set(["."]);
for (const folder of folders) {
  const { dependencies = {} } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  for (const name of Object.keys(dependencies)) {
    if (!buildOnlyPackages.includes(name)) folders.add(locate(name, folder));
  }
}
folders.delete(".");

for (const folder of folders) {
  for (const file of readdirSync(folder, { recursive: true })) {
    const needed = folder.endsWith("/better-sqlite3")
      ? neededSqliteFiles.test(file)
      : !unneededFiles.test(file);
    if (needed && statSync(join(folder, file)).isFile()) process.stdout.write(`${join(folder, file)}\0`);
  }
}
