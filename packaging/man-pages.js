// Usage: node packaging/man-pages.js APP FOLDER
// Writes a manual page for each program and each command into FOLDER, from the help text of the programs in APP.
import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { commands } from "../dist/src/cli/command-table.js";
import { version } from "../dist/src/version.js";

const [app, manFolder] = process.argv.slice(2);

const roff = (text) =>
  text
    .replaceAll("\\", "\\e")
    .replaceAll("-", "\\-")
    .replaceAll("'", "\\(aq")
    .replaceAll("`", "\\(ga")
    .replace(/^\./, "\\&.");

/** Converts one line of help: a heading that ends in a colon, an indented row of one or two columns, or prose. */
function convert(line) {
  const [, term, meaning] = /^ {2}(\S.*?) {2,}(\S.*)$/.exec(line) ?? [];
  if (term) return `.TP\n\\fB${roff(term)}\\fR\n${roff(meaning)}`;
  if (/^[A-Z][\w -]*:$/.test(line)) return `.SH "${roff(line.slice(0, -1).toUpperCase())}"`;
  if (/^ {2}\S/.test(line)) return `.TP\n\\fB${roff(line.trim())}\\fR`;
  return line === "" ? ".PP" : roff(line.trim());
}

function writePage(words, section, summary, related, helpWord = "--help") {
  const [program, ...command] = words;
  const name = words.join("-");
  const help = execFileSync(process.execPath, [`${app}/bin/${program}.js`, ...command, helpWord], {
    encoding: "utf8",
  });
  const [usage, ...paragraphs] = help.trim().split("\n\n");
  const lines = [
    `.TH ${name.toUpperCase()} ${section} "" "rdma-chat ${version}"`,
    `.nh\n.ad l\n.SH NAME\n${roff(`${name} - ${summary}`)}`,
    `.SH SYNOPSIS\n.nf\n${roff(usage.replace(/^(Usage: | {7})/gm, ""))}\n.fi`,
    ".SH DESCRIPTION",
    ...paragraphs.join("\n\n").split("\n").map(convert),
    `.SH "SEE ALSO"\n${roff(related.join(", "))}\n.PP\nThe manual is in ${roff("/usr/share/doc/rdma-chat")}, or in the tarball's ${roff("share/doc/rdma-chat")}.\n`,
  ];
  const folder = join(manFolder, `man${section}`);
  mkdirSync(folder, { recursive: true });
  const page = lines.join("\n").replaceAll(".PP\n.SH", ".SH");
  writeFileSync(join(folder, `${name}.${section}.gz`), gzipSync(page, { level: 9 }));
}

const commandPages = Object.keys(commands).map((name) => `rdma-chat-${name}(1)`);
writePage(
  ["rdma-chat"],
  1,
  "chat and messaging for RDMA clusters",
  [...commandPages, "rdma-chatd(8)"],
  "help",
);
writePage(["rdma-chatd"], 8, "the daemon of rdma-chat", ["rdma-chat(1)", "rdma-chat-service(1)"]);

async function writeCommandPages(parent, entries) {
  for (const [name, { summary, load }] of Object.entries(entries)) {
    const words = [...parent, name];
    const { subcommands = {} } = (await load()).default;
    const related = [parent, ...Object.keys(subcommands).map((word) => [...words, word])];
    const pages = related.map((each) => `${each.join("-")}(1)`);
    writePage(words, 1, summary[0].toLowerCase() + summary.slice(1), pages);
    await writeCommandPages(words, subcommands);
  }
}
await writeCommandPages(["rdma-chat"], commands);
