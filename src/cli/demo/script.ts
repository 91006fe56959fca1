import type { Message, Subscription } from "../../client/index.js";
import { splitSender } from "../../protocol/model/names.js";
import { formatRoundTrip } from "../../text/units.js";
import type { DemoNode } from "./cluster.js";

export const scriptLabel = "[script]";

async function answer({ name, client }: DemoNode, { from, to, text, file }: Message): Promise<void> {
  const { node, transport, rttUs } = await client.call("ping", { node: splitSender(from).node });
  const size = Buffer.byteLength(text) + (file?.size ?? 0);
  const receipt = `${name} got your ${size} byte${size === 1 ? "" : "s"}`;
  const link = `A round trip to ${node} over ${transport.toUpperCase()} takes ${formatRoundTrip(rttUs)}.`;
  await client.send(to.startsWith("#") ? to : from, `${scriptLabel} ${receipt}. ${link}`);
}

async function answerAll(node: DemoNode, messages: Subscription): Promise<void> {
  for await (const message of messages) {
    if (splitSender(message.from).node === node.name || message.replaces) continue;
    // Keep answering even if one answer fails, as it does while a link is down.
    await answer(node, message).catch(() => {});
  }
}

/** Answers every message from another node, until the node's client is closed. */
export async function startScript(node: DemoNode): Promise<void> {
  answerAll(node, await node.client.subscribe()).catch(() => {});
}
