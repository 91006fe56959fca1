import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { cleanUp, type TestNode, until } from "../support/cluster.js";

export const numbered = (prefix: string, count: number) =>
  Array.from({ length: count }, (_, n) => `${prefix} ${n}`);

export const sendAll = (node: TestNode, to: string, texts: string[]) =>
  Promise.all(texts.map((text) => node.send(to, text)));

export const untilTexts = (node: TestNode, to: string, texts: string[]) =>
  until(
    async () => JSON.stringify(await node.texts(to)) === JSON.stringify(texts),
    `${texts.slice(-5)} on ${node.name}`,
  );

export const untilPeer = (node: TestNode, wanted: (peer) => unknown) =>
  until(
    async () => (await node.call("peers", {})).peers.find(wanted),
    `a peer of ${node.name} with ${wanted}`,
  );

export const codeOf = (call: Promise<unknown>) =>
  call.then(
    () => "no error",
    (error) => error.code,
  );

/** Every file of a node's state that holds these bytes. */
export function filesHolding(node: TestNode, text: string): string[] {
  return readdirSync(node.stateDir, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && readFileSync(join(entry.parentPath, entry.name)).includes(text))
    .map(({ name }) => name);
}

export function residentBytes(pid: number): number {
  return Number(/RssAnon:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) * 1024;
}

/** The socket with no client library in between. */
export async function rawClient(path: string) {
  const socket = connect({ path, allowHalfOpen: true }).setEncoding("utf8");
  const client = {
    socket,
    lines: [],
    closed: false,
    request: (id, method, params?) =>
      socket.write(`${JSON.stringify({ jsonrpc: "2.0", id, method, params })}\n`),
    answer: (id) => until(() => client.lines.find((line) => line.id === id), `the answer to ${id}`),
  };
  let rest = "";
  socket.on("data", (text) => {
    const lines = (rest + text).split("\n");
    rest = lines.pop();
    for (const line of lines) client.lines.push(JSON.parse(line));
  });
  const onEnd = () => {
    client.closed = true;
  };
  socket.on("error", onEnd).on("end", onEnd);
  cleanUp(() => socket.destroy());
  await once(socket, "connect");
  return client;
}

/** Collects what a subscription brings. */
export async function listen(client, params = {}) {
  const messages = [];
  client.on("message", (message) => messages.push(message));
  await client.call("subscribe", params);
  return messages;
}
