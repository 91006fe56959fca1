// Usage: node packaging/too-new.js READELF FILE...
// Prints each library and symbol version that the files need and RHEL 8.4 lacks. Exits 1 if there are any.
import { execFileSync } from "node:child_process";

const libraries = /^(ld(-linux.*|64)|lib(c|dl|m|pthread|rt|util|gcc_s|stdc\+\+|ibverbs|rdmacm))\.so\.\d$/;

/** The newest version of each family of symbols in glibc 2.28, GCC 8 and rdma-core 32. */
const newest = {
  GLIBC: "2.28",
  GLIBCXX: "3.4.25",
  CXXABI: "1.3.11",
  GCC: "7.0.0",
  IBVERBS: "1.11",
  RDMACM: "1.3",
};

function isOldEnough(version) {
  const [, family, number] = /^([A-Z]+)_([\d.]+)$/.exec(version) ?? [];
  return family in newest && number.localeCompare(newest[family], "en", { numeric: true }) <= 0;
}

const [readelf, ...files] = process.argv.slice(2);
for (const file of files) {
  const text = execFileSync(readelf, ["--dynamic", "--version-info", "--wide", file], {
    encoding: "utf8",
    env: { ...process.env, LC_ALL: "C" },
    maxBuffer: 2 ** 26,
  });
  const find = (pattern) => [...text.matchAll(pattern)].map(([, name]) => name);
  const missing = [
    ...find(/\(NEEDED\).*\[(.*)\]/g).filter((library) => !libraries.test(library)),
    ...find(/Name: (\S+) +Flags/g).filter((version) => !isOldEnough(version)),
  ];
  if (missing.length === 0) continue;
  console.log(`${file} needs what RHEL 8 lacks: ${[...new Set(missing)].join(", ")}`);
  process.exitCode = 1;
}
