import type { CommandEntry } from "./shared/command.js";

/** Every command, grouped by task, in the order that the help lists them. */
export const commandGroups: Record<string, Record<string, CommandEntry>> = {
  "Chat in a window": {
    open: { summary: "Open the chat window", load: () => import("./commands/open.js") },
    highlight: {
      summary: "List or change the words that count as mentions",
      load: () => import("./commands/highlight.js"),
    },
    ignore: {
      summary: "List or change the senders that you ignore",
      load: () => import("./commands/ignore.js"),
    },
  },
  "Send messages and files": {
    send: { summary: "Send a message or a file", load: () => import("./commands/send.js") },
    scheduled: {
      summary: "List or cancel messages that wait for their time",
      load: () => import("./commands/scheduled.js"),
    },
    react: { summary: "React to a message with an emoji", load: () => import("./commands/react.js") },
    topic: { summary: "Show or set a room's topic", load: () => import("./commands/topic.js") },
    delete: { summary: "Erase one of your own messages", load: () => import("./commands/delete.js") },
  },
  "Read messages and files": {
    tail: { summary: "Print new messages as they arrive", load: () => import("./commands/tail.js") },
    history: { summary: "Show or search stored messages", load: () => import("./commands/history.js") },
    mentions: {
      summary: "List the messages that name or answer you",
      load: () => import("./commands/mentions.js"),
    },
    get: { summary: "Download a message's file", load: () => import("./commands/get.js") },
    rooms: { summary: "List the rooms and your direct chats", load: () => import("./commands/rooms.js") },
  },
  "Watch jobs": {
    run: { summary: "Run a command and report how it ended", load: () => import("./commands/run.js") },
    heartbeat: {
      summary: "Raise an alert unless you call again in time",
      load: () => import("./commands/heartbeat.js"),
    },
    heartbeats: { summary: "List your heartbeats", load: () => import("./commands/heartbeats.js") },
    mail: { summary: "Send a Slurm job mail as a message", load: () => import("./commands/mail.js") },
    forward: {
      summary: "Forward messages to ntfy, Slack or a command",
      load: () => import("./commands/forward.js"),
    },
  },
  "Look after the cluster": {
    peers: { summary: "List or wait for links to other nodes", load: () => import("./commands/peers.js") },
    who: { summary: "List who is reading, and where", load: () => import("./commands/who.js") },
    status: { summary: "Describe this node's daemon", load: () => import("./commands/status.js") },
    ping: { summary: "Time round trips to a node", load: () => import("./commands/ping.js") },
    admin: {
      summary: "Erase messages, block users and forget nodes",
      load: () => import("./commands/admin.js"),
    },
    token: { summary: "Create, list or revoke tokens", load: () => import("./commands/token.js") },
  },
  "Check the RDMA fabric": {
    doctor: { summary: "Find out why RDMA does not work", load: () => import("./commands/doctor.js") },
    fabric: {
      summary: "Compare and test the ports of the whole cluster",
      load: () => import("./commands/fabric.js"),
    },
    "check-hosts": {
      summary: "Test RDMA between two hosts, and write a report",
      load: () => import("./commands/check-hosts.js"),
    },
    counters: {
      summary: "Show traffic, loss and congestion on the RDMA ports",
      load: () => import("./commands/counters.js"),
    },
    probe: {
      summary: "Test a path against the stock rping or ibv_rc_pingpong",
      load: () => import("./commands/probe.js"),
    },
    raw: { summary: "Exchange lines with a plain rdma_cm program", load: () => import("./commands/raw.js") },
  },
  "Try it and set it up": {
    demo: { summary: "Try it with three daemons on this machine", load: () => import("./commands/demo.js") },
    keygen: { summary: "Create a cluster key", load: () => import("./commands/keygen.js") },
    service: { summary: "Install the systemd service", load: () => import("./commands/service.js") },
    completion: {
      summary: "Print the tab completion script for a shell",
      load: () => import("./commands/completion.js"),
    },
    http: { summary: "Serve ntfy's protocol and take webhooks", load: () => import("./commands/http.js") },
    bridge: {
      summary: "Share rooms with other clusters through NATS",
      load: () => import("./commands/bridge.js"),
    },
  },
};

export const commands: Record<string, CommandEntry> = Object.assign({}, ...Object.values(commandGroups));

export function findCommand(name: string): CommandEntry | undefined {
  return Object.hasOwn(commands, name) ? commands[name] : undefined;
}

/**
 * Separates the command's name from the other arguments. Options may come first, as in `--socket PATH send`
 * or `--json status`, so the name has to be found before the command's options are known.
 */
export function splitCommandName(args: string[]): { name: string | undefined; rest: string[] } {
  let index = 0;
  while (args[index]?.startsWith("-"))
    index += /^--(socket|server|token-file)$/.test(args[index] ?? "") ? 2 : 1;
  return { name: args[index], rest: args.toSpliced(index, 1) };
}
