import { constants } from "node:os";
import type { Transport } from "../../client/index.js";
import { usageError } from "../../command-line.js";
import { messageOf } from "../../errors.js";
import { generalRoom } from "../../protocol/model/names.js";
import { escapeControls } from "../../text/display.js";
import { DemoCluster, type DemoNode } from "../demo/cluster.js";
import { scriptLabel, startScript } from "../demo/script.js";
import { defineCommand } from "../shared/command.js";
import { flushed, print, stdoutIsTerminal } from "../shared/output.js";
import { withDaemonTimeout } from "../shared/timeouts.js";
import { printMessage } from "../shared/transcript.js";
import { openWindow } from "./open.js";

interface Plan {
  transport: Transport;
  /** One for each node. */
  addresses: string[];
  /** Completes the sentence "Three daemons are linked over ...". */
  description: string;
}

function overTcp(reason: string): Plan {
  return {
    transport: "tcp",
    addresses: Array(3).fill("127.0.0.1"),
    description: `TCP on loopback. ${reason}`,
  };
}

async function overRdma(): Promise<Plan> {
  const rdma = (await import("../../rdma/index.js")).availability();
  if (!rdma.ok) throw new Error(rdma.message);
  const { rdmaInterfaces } = await import("../../fabric/inventory/interfaces.js");
  const port = (await rdmaInterfaces()).find(({ active, addresses }) => active && addresses.length > 0);
  if (!port) throw new Error("No RDMA port is up and has an IP address. `rdma-chat doctor` explains why.");
  const [address] = port.addresses;
  return {
    transport: "rdma",
    addresses: Array(3).fill(address),
    description: `RDMA (${port.device}, ${address}).`,
  };
}

async function launch(plan: Plan) {
  const cluster = new DemoCluster();
  try {
    return {
      cluster,
      nodes: await cluster.start(plan.transport, plan.addresses),
      description: plan.description,
    };
  } catch (error) {
    await cluster.stop();
    throw error;
  }
}

function launchOver(transport = "auto") {
  if (transport === "tcp") return launch(overTcp("You chose it with --transport."));
  const attempt = overRdma().then(launch);
  return transport === "rdma" ? attempt : attempt.catch((error) => launch(overTcp(messageOf(error))));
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
    "Three real daemons run in a temporary folder. The chat window opens on node1, and a script on node2 " +
    "answers. Without a terminal, the demo prints one exchange and exits. Nothing is left running.\n\n" +
    "With --between, two daemons chat from one local RDMA address to the other. The demo then shows what " +
    "both ports counted, and whether the traffic left the host.",
  options: {
    transport: {
      value: "auto|rdma|tcp",
      help: "Link the daemons this way. The default, auto, uses RDMA if this machine has it.",
    },
    between: { help: "Chat between the two ADDRs, on a machine with two cabled ports." },
    json: { help: "With --between, print the result as one JSON object." },
  },
  localOnly: "it starts daemons of its own",
  examples: [
    "rdma-chat demo",
    "rdma-chat demo --transport tcp",
    "rdma-chat demo --between 192.0.2.1 192.0.2.2",
  ],
  async run({ operands, options }) {
    if (operands.length !== (options.between ? 2 : 0) || (options.json && !options.between))
      throw usageError(
        "Addresses and --json go with --between, which takes two addresses: rdma-chat demo --between ADDR ADDR",
      );
    if (options.between && options.transport === "tcp") throw usageError("--between always uses RDMA.");
    for (const signal of ["SIGHUP", "SIGINT", "SIGTERM"] as const) {
      process.on(signal, () => process.exit(128 + constants.signals[signal]));
    }
    if (options.between)
      return (await import("../demo/between.js")).demoBetween(operands, options.json === true);
    const interactive = process.stdin.isTTY && stdoutIsTerminal();
    if (interactive) print("Starting three daemons...");
    const { cluster, nodes, description } = await launchOver(options.transport);
    try {
      const [userNode, scriptNode] = nodes as [DemoNode, DemoNode];
      const summary = `Three daemons are linked over ${description}`;
      print(escapeControls(summary));
      await startScript(scriptNode);
      if (!interactive) return await withDaemonTimeout(printExchange(userNode));
      const greeting = [
        `${scriptLabel} I am a script on ${scriptNode.name}, and I answer whatever you type.`,
        summary,
        `From another terminal, try: rdma-chat --socket ${nodes.at(-1)?.client.socket} send general hi`,
      ];
      await scriptNode.client.send(generalRoom, greeting.join("\n"), { wait: true });
      await flushed();
      return await openWindow({ socket: userNode.client.socket, target: generalRoom });
    } finally {
      await cluster.stop();
    }
  },
});
