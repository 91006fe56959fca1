// Prints, with a NUL after each, the files of node_modules that the programs need once all is compiled.
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { dirname, join } from "node:path";

const forBuildingOnly = ["cmake-js", "node-addon-api", "prebuild-install"];
const unneeded = /^node_modules\/|\.(map|[cm]?ts)$|(^|\/)(?!licen[cs]e)[^/]*\.md$/i;
const neededOfSqlite = /^(package\.json|LICENSE|lib\/.*|build\/Release\/better_sqlite3\.node)$/;

function locate(name, from) {
  const folder = join(from, "node_modules", name);
  if (existsSync(folder)) return folder;
  if (from === ".") throw new Error(`${name} is not installed. Run: npm run setup`);
  return locate(name, dirname(from));
}

// A set's loop also visits what is added on the way.
const folders = new Set(["."]);
for (const folder of folders) {
  const { dependencies = {} } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  for (const name of Object.keys(dependencies)) {
    if (!forBuildingOnly.includes(name)) folders.add(locate(name, folder));
  }
}
folders.delete(".");

for (const folder of folders) {
  for (const file of readdirSync(folder, { recursive: true })) {
    const needed = folder.endsWith("/better-sqlite3") ? neededOfSqlite.test(file) : !unneeded.test(file);
    if (needed && statSync(join(folder, file)).isFile()) process.stdout.write(`${join(folder, file)}\0`);
  }
}
