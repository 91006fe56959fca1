import { formatHelp, type HelpPage, versionOption } from "../command-line.js";
import { commandGroups } from "./command-table.js";
import { type Command, commonOptions, optionsOf } from "./shared/command.js";
import { paint, print } from "./shared/output.js";

const program = {
  name: "rdma-chat",
  usage: "[COMMAND] [OPTIONS]",
  description:
    "Chat and send messages between the nodes of an RDMA cluster.\nWith no command, it opens the chat window.",
  options: { ...commonOptions, version: versionOption },
};

const targets: [string, string][] = [
  ["ops, '#ops'", "A room, which is open to everyone."],
  ["@%team", "The members of a Unix group, in private."],
  ["@alice", "One user, on whichever node they read."],
  ["node2:", "Everyone on node2."],
  ["alice@node2", "One user on one node."],
];

const exitStatuses: [string, string][] = [
  ["0", "The command succeeded."],
  ["1", "The command failed."],
  ["2", "The command line or the input is wrong."],
  ["3", "No daemon answers on the socket, or no server does."],
  ["4", "The command timed out."],
];

function printPage(page: HelpPage): void {
  print(formatHelp(page, (title) => paint("bold", title)));
}

/** `rdma-chat --help` has one row for each task, so that it fits in 80 columns and 24 rows. */
export function printOverview(): void {
  const tasks = Object.entries(commandGroups).map(
    ([task, members]) => [task, Object.keys(members).join(", ")] as const,
  );
  printPage({
    ...program,
    sections: { Commands: tasks },
    footer:
      "`rdma-chat help` describes each command, the targets and the exit statuses.\n" +
      "`rdma-chat COMMAND --help` shows one command's options and examples.",
  });
}

/** `rdma-chat help`, which is also the source of the main manual page. */
export function printFullHelp(): void {
  printPage({
    ...program,
    commands: Object.entries(commandGroups).flatMap(([group, members]) =>
      Object.entries(members).map(([name, { summary }]) => ({ name, summary: `${summary}.`, group })),
    ),
    sections: { Targets: targets, "Exit status": exitStatuses },
    footer: "`rdma-chat COMMAND --help` shows one command's options and examples.",
  });
}

export function printCommandHelp(name: string, summary: string, command: Command): void {
  printPage({
    name: `rdma-chat ${name}`,
    usage: command.subcommands ? "COMMAND [OPTIONS]" : `[OPTIONS] ${command.operands ?? ""}`.trim(),
    description: `${summary}.\n\n${command.details ?? ""}`.trim(),
    options: optionsOf(command),
    sections: {
      ...(command.subcommands && {
        Commands: Object.entries(command.subcommands).map(([word, each]) => [word, `${each.summary}.`]),
      }),
      ...(command.operands?.includes("TARGET") && { Targets: targets }),
      Examples: command.examples.map((line) => [line]),
    },
  });
}
