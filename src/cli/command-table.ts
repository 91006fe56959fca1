import type { Command } from "./shared/command.js";

export interface TableEntry {
  summary: string;
  load(): Promise<{ default: Command }>;
}

export const groups = ["Messages", "The cluster", "The fabric", "Set-up"] as const;

const entry = (group: (typeof groups)[number], summary: string, load: TableEntry["load"]) => ({
  group,
  summary,
  load,
});

/** Every command, in the order of the help. Each loads only when it is run. */
export const commands: Record<string, ReturnType<typeof entry>> = {
  open: entry("Messages", "open the chat window (also with no command)", () => import("./commands/open.js")),
  send: entry("Messages", "send a message or a file", () => import("./commands/send.js")),
  tail: entry("Messages", "follow new messages", () => import("./commands/tail.js")),
  history: entry("Messages", "show or search stored messages", () => import("./commands/history.js")),
  run: entry("Messages", "run a command, then say how it ended", () => import("./commands/run.js")),
  get: entry("Messages", "fetch a message's file", () => import("./commands/get.js")),
  delete: entry("Messages", "erase your own message", () => import("./commands/delete.js")),
  mail: entry("Messages", "send one of Slurm's job mails as a message", () => import("./commands/mail.js")),

  peers: entry(
    "The cluster",
    "list the links to other nodes, or wait for them",
    () => import("./commands/peers.js"),
  ),
  rooms: entry("The cluster", "list rooms and your conversations", () => import("./commands/rooms.js")),
  who: entry("The cluster", "list who is reading, and where", () => import("./commands/who.js")),
  status: entry("The cluster", "describe this node's daemon", () => import("./commands/status.js")),
  ping: entry("The cluster", "time round trips to a node", () => import("./commands/ping.js")),

  doctor: entry(
    "The fabric",
    "say why RDMA does not work, here or to a host",
    () => import("./commands/doctor.js"),
  ),
  counters: entry(
    "The fabric",
    "show the RDMA ports' traffic, loss and congestion",
    () => import("./commands/counters.js"),
  ),
  probe: entry(
    "The fabric",
    "be the other end for stock rping or ibv_rc_pingpong",
    () => import("./commands/probe.js"),
  ),
  raw: entry(
    "The fabric",
    "chat line by line with a plain rdma_cm program",
    () => import("./commands/raw.js"),
  ),

  demo: entry("Set-up", "try it out, with three daemons on this machine", () => import("./commands/demo.js")),
  keygen: entry("Set-up", "make a cluster key", () => import("./commands/keygen.js")),
  completion: entry(
    "Set-up",
    "print the tab completion script for a shell",
    () => import("./commands/completion.js"),
  ),
  service: entry("Set-up", "set up the systemd service", () => import("./commands/service.js")),
  bridge: entry(
    "Set-up",
    "share rooms with other clusters through NATS",
    () => import("./commands/bridge.js"),
  ),
};

export function findCommand(name: string): TableEntry | undefined {
  return Object.hasOwn(commands, name) ? commands[name] : undefined;
}

/** Where the command's name stands: options such as `--socket PATH` may come before it. */
export function commandAt(args: string[]): number {
  let at = 0;
  while (args[at]?.startsWith("-")) at += args[at] === "--socket" ? 2 : 1;
  return at;
}
