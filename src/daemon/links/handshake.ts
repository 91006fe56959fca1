import { magic, preambles, readPreamble } from "../../auth/preamble.js";
import { codeOf, messageOf } from "../../errors.js";
import { answerCheck, CHECK_GREETING } from "../../fabric/doctor/check-protocol.js";
import { formatHostPort } from "../../text/host-port.js";
import type { Security } from "../config/settings.js";
import type { PeerConnection } from "./connection.js";
import { type SecureStream, secureAsClient, secureAsServer } from "./tls.js";

export function notRdmaChatMessage(remoteName: string): string {
  return `The program on ${remoteName} is not rdma-chat, or it is stuck. Check the port.`;
}

function checkSameMode(theirs: string, ours: string, remoteName: string): void {
  if (theirs === ours) return;
  if (theirs === preambles.insecure)
    throw new Error(
      `${remoteName} runs with --insecure, and this node has a key. Give both nodes the same key.`,
    );
  if (theirs === preambles.keyed)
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
  const ours = key ? preambles.keyed : preambles.insecure;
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
 * side wants no link: it is a port scan, or it is `doctor`, whose check is answered first. A remote client
 * has not been answered yet.
 */
export async function secureIncoming(
  { stream, remote }: PeerConnection,
  security: Security,
): Promise<SecureStream | "client" | null> {
  const theirs = await readPreamble(stream);
  if (theirs === preambles.token) return "client";
  if (theirs === CHECK_GREETING.toString()) {
    answerCheck(stream);
    await new Promise((resolve) => stream.once("close", resolve));
    return null;
  }
  if (!theirs?.startsWith(magic)) return null;
  const ours = security.mode === "insecure" ? preambles.insecure : preambles.keyed;
  stream.write(ours);
  checkSameMode(theirs, ours, remote.host);
  if (security.mode === "insecure") return { stream, key: null };
  const keys = security.mode === "key" ? security.keys : [];
  return secureAsServer(stream, keys).catch((error) => Promise.reject(explainTlsError(error, remote.host)));
}
