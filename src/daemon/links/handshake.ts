import type { Duplex } from "node:stream";
import { codeOf, messageOf } from "../../errors.js";
import { answerCheck, CHECK_GREETING } from "../../fabric/doctor/check-protocol.js";
import { formatHostPort } from "../../text/host-port.js";
import type { Security } from "../config/settings.js";
import type { PeerConnection } from "./connection.js";
import { type SecureStream, secureAsClient, secureAsServer } from "./tls.js";

// Each side sends an eight-byte preamble before TLS. A TLS alert alone could not tell apart a program that is
// not rdma-chat, a daemon with --insecure and a daemon with another key.
const magic = "RDMACHT";
const preambleBytes = magic.length + 1;
const keyedPreamble = `${magic}K`;
const insecurePreamble = `${magic}I`;

export function notRdmaChatMessage(remoteName: string): string {
  return `The program on ${remoteName} is not rdma-chat, or it is stuck. Check the port.`;
}

/** Resolves with null if the stream ends first. Any bytes after the preamble stay in the stream. */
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

function checkSameMode(theirs: string, ours: string, remoteName: string): void {
  if (theirs === ours) return;
  if (theirs === insecurePreamble)
    throw new Error(
      `${remoteName} runs with --insecure, and this node has a key. Give both nodes the same key.`,
    );
  if (theirs === keyedPreamble)
    throw new Error(
      `${remoteName} has a cluster key, and this node runs with --insecure. Give both nodes the same key.`,
    );
  throw new Error(
    `${remoteName} secures its links in a way that this release does not know. Upgrade this node.`,
  );
}

function explainTlsError(error: unknown, remoteName: string): Error {
  return new Error(
    codeOf(error)?.startsWith("ERR_SSL")
      ? `The cluster keys differ between this node and ${remoteName}. Copy the same key file to both nodes, and reload them.`
      : `The key exchange with ${remoteName} failed: ${messageOf(error)}.`,
  );
}

/** Exchanges preambles and starts TLS on a connection that this node dialled. */
export async function secureOutgoing(
  { stream, remote }: PeerConnection,
  security: Security,
): Promise<SecureStream> {
  const remoteName = formatHostPort(remote);
  const key = security.mode === "key" ? security.keys[0] : undefined;
  const ours = key ? keyedPreamble : insecurePreamble;
  stream.write(ours);
  const theirs = await readPreamble(stream);
  if (theirs === null) {
    throw new Error(
      `${remoteName} closed the connection without answering. It is stopping or overloaded, or it is not rdma-chat.`,
    );
  }
  if (!theirs.startsWith(magic)) throw new Error(notRdmaChatMessage(remoteName));
  checkSameMode(theirs, ours, remoteName);
  if (!key) return { stream, key: null };
  return secureAsClient(stream, key).catch((error) => Promise.reject(explainTlsError(error, remoteName)));
}

/**
 * Exchanges preambles and starts TLS on a connection that this node accepted. Resolves with null if the other
 * side wants no link: it is a port scan, or it is `doctor`, whose check is answered first.
 */
export async function secureIncoming(
  { stream, remote }: PeerConnection,
  security: Security,
): Promise<SecureStream | null> {
  const theirs = await readPreamble(stream);
  if (theirs === CHECK_GREETING.toString()) {
    answerCheck(stream);
    await new Promise((resolve) => stream.once("close", resolve));
    return null;
  }
  if (!theirs?.startsWith(magic)) return null;
  const ours = security.mode === "insecure" ? insecurePreamble : keyedPreamble;
  stream.write(ours);
  checkSameMode(theirs, ours, remote.host);
  if (security.mode === "insecure") return { stream, key: null };
  const keys = security.mode === "key" ? security.keys : [];
  return secureAsServer(stream, keys).catch((error) => Promise.reject(explainTlsError(error, remote.host)));
}
