import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { magic, preambles, readItem, readPreamble } from "../auth/preamble.js";
import { connectWithPsk } from "../auth/psk-tls.js";
import { pskOf, signConnection } from "../auth/token-keys.js";
import { ChatError, codeOf, messageOf } from "../errors.js";
import { limits, remoteIdleMs } from "../limits.js";
import type { RpcError } from "../protocol/api/methods.js";
import {
  idOfToken,
  insecureDaemonError,
  malformedTokenError,
  unknownTokenError,
} from "../protocol/model/token.js";
import { escapeControls } from "../text/display.js";
import { formatHostPort, type HostPort } from "../text/host-port.js";
import { formatDuration } from "../text/units.js";
import { toChatError } from "./connection.js";

export interface DialServerOptions {
  /** How long connecting and logging in may take together. The default is 15,000. */
  timeoutMs?: number | undefined;
  /** Gives up the attempt. It has no effect once the promise has resolved. */
  signal?: AbortSignal | undefined;
}

const connectErrors: Record<string, string> = {
  ECONNREFUSED: "nothing listens there",
  ENOTFOUND: "no such host",
  EAI_AGAIN: "its name could not be looked up",
  EHOSTUNREACH: "no route to the host",
  ENETUNREACH: "no route to the host",
};

/** A server drops its oldest handshakes when it has too many, as it may when every rank of a job calls at once. */
const attempts = 4;
const retryMs = 100;

function checkPreamble(theirs: string, server: string): void {
  if (theirs === preambles.token) return;
  if (theirs === preambles.insecure) throw insecureDaemonError(`The daemon on ${server}`);
  let problem = `The program that answers on ${server} is not rdma-chatd. Check the port.`;
  if (theirs === preambles.noClients)
    problem = `The daemon on ${server} does not accept remote clients. Its operator can turn that on with --remote-clients.`;
  else if (theirs === preambles.keyed)
    problem = `The daemon on ${server} is too old to accept remote clients. It needs an upgrade, and --remote-clients.`;
  else if (theirs.startsWith(magic))
    problem = `The daemon on ${server} answers in a way that this release does not know. Upgrade rdma-chat here.`;
  throw new ChatError("no_daemon", problem);
}

const lineLength = (bytes: Buffer) =>
  bytes.length > limits.helloBytes ? bytes.length : bytes.indexOf(10) + 1;

/** Resolves with null if the server closes the connection without saying why. */
async function logIn(tcp: Socket, server: string, id: string, token: string): Promise<Socket | null> {
  tcp.write(preambles.token);
  const theirs = await readPreamble(tcp);
  if (theirs === null) return null;
  checkPreamble(theirs, server);
  const socket = await connectWithPsk(tcp, id, pskOf(token)).catch((error) => {
    if (codeOf(error)?.startsWith("ERR_SSL")) throw unknownTokenError(`The daemon on ${server}`);
    return null;
  });
  if (!socket) return null;
  socket.write(signConnection(socket, token));
  const line = await readItem(socket, lineLength);
  if (!line) return null;
  const { error } = JSON.parse(line.toString()) as { error?: RpcError };
  if (error) throw toChatError(error);
  // Like a new socket, it starts to flow when it gets a listener for its data.
  return Object.assign(socket, { readableFlowing: null });
}

/**
 * Connects to one daemon's peer port and logs in. The stream then carries the same JSON-RPC as the unix socket.
 * It fails with `forbidden` if the token is refused, and with `no_daemon` if no daemon there accepts remote clients.
 */
export async function dialServer(
  address: HostPort,
  token: string,
  { timeoutMs = limits.handshakeMs, signal }: DialServerOptions = {},
): Promise<Socket> {
  const id = idOfToken(token);
  if (id === null) throw malformedTokenError();
  const server = escapeControls(formatHostPort(address));
  const noAnswer = (why: string) => new ChatError("no_daemon", `No daemon answers on ${server} (${why}).`);
  const deadline = performance.now() + timeoutMs;
  for (let attempt = 1; ; attempt++) {
    if (signal?.aborted) throw noAnswer("the attempt was given up");
    const { host, port } = address;
    const tcp = connect({ host, port, noDelay: true, keepAlive: true, keepAliveInitialDelay: remoteIdleMs });
    let stopped: ChatError | undefined;
    const stop = (why: string) => {
      stopped = noAnswer(why);
      tcp.destroy(stopped);
    };
    const onAbort = () => stop("the attempt was given up");
    const timer = setTimeout(stop, deadline - performance.now(), `no reply in ${formatDuration(timeoutMs)}`);
    signal?.addEventListener("abort", onAbort);
    try {
      // Each step finds out about a later error when the socket closes.
      await once(
        tcp.on("error", () => {}),
        "connect",
      );
      const socket = await logIn(tcp, server, id, token);
      if (socket) return socket;
      tcp.destroy();
      if (stopped || attempt === attempts) throw stopped ?? noAnswer("it closed the connection");
    } catch (error) {
      tcp.destroy();
      if (error instanceof ChatError) throw error;
      throw noAnswer(connectErrors[codeOf(error) ?? ""] ?? escapeControls(messageOf(error)));
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", onAbort);
    }
    await sleep(retryMs * attempt * (1 + Math.random()));
  }
}
