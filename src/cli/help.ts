import { commands, groups } from "./command-table.js";
import { type Command, commonOptions, type OptionSpecs } from "./shared/command.js";
import { paint, print } from "./shared/output.js";

function section(title: string, rows: (readonly [string, string])[], least = 0): void {
  if (rows.length === 0) return;
  const width = Math.max(least, ...rows.map(([left]) => left.length));
  print(`\n${paint("bold", `${title}:`)}`);
  for (const [left, right] of rows) print(`  ${left.padEnd(width)}  ${right}`.trimEnd());
}

function optionRows(specs: OptionSpecs): [string, string][] {
  return Object.entries(specs).map(([name, { short, value, help }]) => [
    `${short ? `-${short}, ` : ""}--${name}${value ? ` ${value}` : ""}`,
    help,
  ]);
}

const targets = [
  ["ops, '#ops'", "a room, open to everyone"],
  ["@alice", "that user, on whichever node she reads"],
  ["node2:", "everyone on node2"],
  ["alice@node2", "one user there"],
] as const;

export function printOverview(): void {
  print("Usage: rdma-chat [COMMAND] [OPTIONS]\n\nChat and messaging between the nodes of an RDMA cluster.");
  for (const title of groups) {
    const members = Object.entries(commands).filter(([, { group }]) => group === title);
    section(
      title,
      members.map(([name, { summary }]) => [name, summary]),
      11,
    );
  }
  section("Targets", [...targets]);
  section("Options", optionRows({ ...commonOptions, version: { short: "V", help: "show the release" } }));
  print("\nExit status: 0 done, 1 failed, 2 bad usage or input, 3 no daemon, 4 timed out.");
  print("`rdma-chat COMMAND --help` has each command's options and examples.");
}

export function printHelp(name: string, summary: string, command: Command): void {
  print(`Usage: rdma-chat ${name} [OPTIONS] ${command.operands ?? ""}`.trim());
  print(`\n${summary.charAt(0).toUpperCase()}${summary.slice(1)}.`);
  if (command.details) print(command.details);
  if (command.operands?.includes("TARGET")) section("Targets", [...targets]);
  section("Options", optionRows({ ...command.options, ...commonOptions }));
  section(
    "Examples",
    command.examples.map((line) => [line, ""]),
  );
}
