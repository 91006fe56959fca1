import { randomBytes } from "node:crypto";
import { connect } from "../../src/client/index.js";
import { cleanUp } from "../support/cleanup.js";
import type { Guest } from "../support/lab.js";

export const chat = "node bin/rdma-chat.js";

export const jsonLines = (text: string) =>
  text
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));

const sharedKey = randomBytes(32).toString("base64");

/** A daemon on a guest, with a client on the host. `prefix` is a command that runs it. */
export async function startDaemon(
  guest: Guest,
  flags: string,
  { key = sharedKey, prefix = "", user = undefined } = {},
) {
  const dir = await guest.tempDir();
  const process = await guest.spawn(
    `(umask 077; echo ${key} >${dir}/key; mkdir ${dir}/state)
    exec ${prefix} node bin/rdma-chatd.js --key-file ${dir}/key --state-dir ${dir}/state --transport rdma ${flags}`,
    { user, env: { RDMA_CHAT_CONFIG_DIR: dir } },
  );
  await process.waitFor('"event":"ready"');
  const socket = `${dir}/state/daemon.sock`;
  const client = await connect({ socket: await guest.forwardSocket(socket, { user }) });
  cleanUp(() => client.close());
  return { process, socket, client };
}
