import { type ConnectOptions, connect } from "../../src/client/index.js";
import { cleanUp, startCluster, type TestNode, until } from "../support/cluster.js";
import { type ProgramOptions, spawnChat } from "../support/program.js";

export const listOf = (nodes: TestNode[]) => nodes.map(({ address }) => address).join(",");

/** Makes a token on the first node, and waits until all of them know it. */
export async function makeToken(nodes: TestNode[], params = {}) {
  const made = await nodes[0].call("token.create", params);
  for (const node of nodes)
    await until(async () => (await node.call("token.list", {})).tokens.some(({ id }) => id === made.id));
  return made;
}

/** Starts a cluster that accepts remote clients, with a token for all of it. */
export async function startServers(count: number, args: string[] = []) {
  const { nodes } = await startCluster(count, { args: ["--remote-clients", ...args] });
  return { nodes, ...(await makeToken(nodes)) };
}

export async function connectTo(nodes: TestNode[], token: string, options: ConnectOptions = {}) {
  const client = await connect({ server: listOf(nodes), token, ...options });
  cleanUp(() => client.close());
  return client;
}

/** The environment of a machine that has no daemon, no cluster key and no native addon. */
export function remoteEnv(nodes: TestNode[], token: string | undefined): NodeJS.ProcessEnv {
  return {
    RDMA_CHAT_SOCKET: undefined,
    RDMA_CHAT_SERVER: listOf(nodes),
    RDMA_CHAT_TOKEN: token,
    RDMA_CHAT_NATIVE_DIR: "/nonexistent",
  };
}

export function spawnRemote(nodes: TestNode[], token: string, args: string[], options: ProgramOptions = {}) {
  return spawnChat(args, { ...options, env: { ...remoteEnv(nodes, token), ...options.env } });
}

export function runRemote(nodes: TestNode[], token: string, args: string[], options: ProgramOptions = {}) {
  return spawnRemote(nodes, token, args, { input: "", ...options }).exited;
}
