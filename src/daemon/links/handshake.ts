import type { Duplex } from "node:stream";
import { codeOf, messageOf } from "../../errors.js";
import { answerCheck, CHECK_GREETING } from "../../fabric/doctor/check-protocol.js";
import { formatHostPort } from "../../text/host-port.js";
import type { Security } from "../config/settings.js";
import { type Secured, secureAsClient, secureAsServer } from "./tls.js";
import type { Wire } from "./wire.js";

// Eight plain bytes go each way before TLS, so that a failure can be told from its look-alikes.
const magic = "RDMACHT";
const preambleBytes = magic.length + 1;
const keyed = `${magic}K`;
const insecure = `${magic}I`;

export function strangerOn(where: string): string {
  return `Something that is not rdma-chat is on ${where}, or it is stuck. Check the port.`;
}

/** Null if the stream ends first. Whatever came after it stays in the stream. */
function readPreamble(stream: Duplex): Promise<string | null> {
  return new Promise((resolve) => {
    let bytes = Buffer.alloc(0);
    const finish = (preamble: string | null) => {
      stream.pause().off("data", onData).off("close", onEnd).off("end", onEnd);
      resolve(preamble);
    };
    const onEnd = () => finish(null);
    const onData = (chunk: Buffer) => {
      bytes = Buffer.concat([bytes, chunk]);
      if (bytes.length < preambleBytes) return;
      finish(bytes.toString("latin1", 0, preambleBytes));
      if (bytes.length > preambleBytes) stream.unshift(bytes.subarray(preambleBytes));
    };
    stream.on("data", onData).on("close", onEnd).on("end", onEnd);
  });
}

function checkMode(theirs: string, ours: string, where: string): void {
  if (theirs === ours) return;
  if (theirs === insecure)
    throw new Error(`${where} runs with --insecure, and this node has a key. Give both the key.`);
  if (theirs === keyed)
    throw new Error(`${where} has a cluster key, and this node runs with --insecure. Give both the key.`);
  throw new Error(`${where} secures its links in a way that this release does not know. Upgrade this node.`);
}

function explainTls(error: unknown, where: string): Error {
  return new Error(
    codeOf(error)?.startsWith("ERR_SSL")
      ? `The cluster keys differ between this node and ${where}. Copy one key file to both, and reload.`
      : `The key exchange with ${where} broke off: ${messageOf(error)}.`,
  );
}

export async function shakeAsDialler({ stream, remote }: Wire, security: Security): Promise<Secured> {
  const where = formatHostPort(remote);
  const key = security.mode === "key" ? security.keys[0] : undefined;
  const ours = key ? keyed : insecure;
  stream.write(ours);
  const theirs = await readPreamble(stream);
  if (theirs === null) {
    throw new Error(`${where} hung up without a word: it is stopping or overloaded, or is not rdma-chat.`);
  }
  if (!theirs.startsWith(magic)) throw new Error(strangerOn(where));
  checkMode(theirs, ours, where);
  if (!key) return { stream, key: null };
  return secureAsClient(stream, key).catch((error) => Promise.reject(explainTls(error, where)));
}

/** Null for a visitor that wants no link: a port scan, or `doctor`, which is served to its end. */
export async function shakeAsListener({ stream, remote }: Wire, security: Security): Promise<Secured | null> {
  const theirs = await readPreamble(stream);
  if (theirs === CHECK_GREETING.toString()) {
    answerCheck(stream);
    await new Promise((resolve) => stream.once("close", resolve));
    return null;
  }
  if (!theirs?.startsWith(magic)) return null;
  const ours = security.mode === "insecure" ? insecure : keyed;
  stream.write(ours);
  checkMode(theirs, ours, remote.host);
  if (security.mode === "insecure") return { stream, key: null };
  const keys = security.mode === "key" ? security.keys : [];
  return secureAsServer(stream, keys).catch((error) => Promise.reject(explainTls(error, remote.host)));
}
