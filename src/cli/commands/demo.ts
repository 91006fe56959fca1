import { constants } from "node:os";
import type { Transport } from "../../client/index.js";
import { messageOf } from "../../errors.js";
import { generalRoom } from "../../protocol/model/names.js";
import { escapeControls } from "../../text/display.js";
import { DemoCluster, type DemoNode } from "../demo/cluster.js";
import { scriptLabel, startScript } from "../demo/script.js";
import { usageError } from "../shared/arguments.js";
import { defineCommand } from "../shared/command.js";
import { flushed, onTerminal, print } from "../shared/output.js";
import { answered } from "../shared/timeouts.js";
import { printMessage } from "../shared/transcript.js";
import { openWindow } from "./open.js";

interface Plan {
  transport: Transport;
  /** One for each node. */
  addresses: string[];
  /** Completes "linked over ...". */
  words: string;
}

function overTcp(reason: string): Plan {
  return { transport: "tcp", addresses: Array(3).fill("127.0.0.1"), words: `TCP on loopback. ${reason}` };
}

async function overRdma(): Promise<Plan> {
  const rdma = (await import("../../rdma/index.js")).availability();
  if (!rdma.ok) throw new Error(rdma.message);
  const { rdmaInterfaces } = await import("../../fabric/inventory/interfaces.js");
  const port = rdmaInterfaces().find(({ active, addresses }) => active && addresses.length > 0);
  if (!port) throw new Error("No RDMA port is up and has an IP address. `rdma-chat doctor` says more.");
  const [address] = port.addresses;
  return {
    transport: "rdma",
    addresses: Array(3).fill(address),
    words: `RDMA (${port.device}, ${address}).`,
  };
}

async function launch(plan: Plan) {
  const cluster = new DemoCluster();
  try {
    return { cluster, nodes: await cluster.start(plan.transport, plan.addresses), words: plan.words };
  } catch (error) {
    await cluster.stop();
    throw error;
  }
}

function launchOver(transport = "auto") {
  if (transport === "tcp") return launch(overTcp("That is what --transport asked for."));
  const tried = overRdma().then(launch);
  return transport === "rdma" ? tried : tried.catch((error) => launch(overTcp(messageOf(error))));
}

async function printExchange({ name, client }: DemoNode): Promise<void> {
  const messages = await client.subscribe({ to: generalRoom });
  const hello = await client.send(generalRoom, `Hello from ${name}`);
  for await (const message of messages) {
    printMessage(message, {});
    if (message.id !== hello.id) return;
  }
}

export default defineCommand({
  operands: "[ADDR] [ADDR]",
  details:
    "Three real daemons run in a temporary folder. The chat window opens on node1, and a script on\nnode2 answers. Without a terminal it prints one exchange. Nothing is left running.\nWith --between, two daemons chat from one local RDMA address to the other, and it shows what both\nports counted and whether the traffic left the host.",
  options: {
    transport: { value: "auto|rdma|tcp", help: "auto is RDMA if this machine has it, else TCP" },
    between: { help: "chat between the two ADDRs, for a machine with two cabled ports" },
    json: { help: "with --between: print one JSON object" },
  },
  examples: [
    "rdma-chat demo",
    "rdma-chat demo --transport tcp",
    "rdma-chat demo --between 192.0.2.1 192.0.2.2",
  ],
  async run({ operands, options }) {
    if (operands.length !== (options.between ? 2 : 0) || (options.json && !options.between))
      throw usageError(
        "Addresses and --json go with --between, which takes two: rdma-chat demo --between ADDR ADDR",
      );
    if (options.between && options.transport === "tcp") throw usageError("--between always uses RDMA.");
    for (const signal of ["SIGHUP", "SIGINT", "SIGTERM"] as const) {
      process.on(signal, () => process.exit(128 + constants.signals[signal]));
    }
    if (options.between)
      return (await import("../demo/between.js")).demoBetween(operands, options.json === true);
    const interactive = process.stdin.isTTY && onTerminal();
    if (interactive) print("Starting three daemons...");
    const { cluster, nodes, words } = await launchOver(options.transport);
    try {
      const [yours, scripted] = nodes as [DemoNode, DemoNode];
      const summary = `Three daemons are linked over ${words}`;
      print(escapeControls(summary));
      await startScript(scripted);
      if (!interactive) return await answered(printExchange(yours));
      const greeting = [
        `${scriptLabel} I am a script on ${scripted.name}, and I answer whatever you type.`,
        summary,
        `From another terminal, try: rdma-chat --socket ${nodes.at(-1)?.client.socket} send general hi`,
      ];
      await scripted.client.send(generalRoom, greeting.join("\n"), { wait: true });
      await flushed();
      return await openWindow({ socket: yours.client.socket, target: generalRoom });
    } finally {
      await cluster.stop();
    }
  },
});
