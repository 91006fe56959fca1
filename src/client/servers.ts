import { setMaxListeners } from "node:events";
import type { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { ChatError, codeOf, messageOf } from "../errors.js";
import { defaultPort, limits } from "../limits.js";
import { hideTokens } from "../text/display.js";
import { formatHostPort, type HostPort } from "../text/host-port.js";
import { parseHostPorts } from "../text/hostlist.js";
import { closedError } from "./connection.js";

export type DialServer = (server: HostPort, signal: AbortSignal) => Promise<Duplex>;

export interface Dialled {
  stream: Duplex;
  /** The server, as `HOST:PORT`. */
  server: string;
}

/** A server that has not answered in this time is still waited for, but the next one is tried too. */
const headStartMs = 2000;
/** A new token takes a moment to reach every node, so a server that does not know it is asked again after these pauses. */
const unknownTokenPausesMs = [200, 800, 2000];
/** No other server is asked after one of these. If it said otherwise, that would be only because it has not heard yet. */
const finalRefusals: unknown[] = ["malformed", "revoked", "expired", "blocked"];

export function parseServers(list: string | readonly string[]): HostPort[] {
  const text = typeof list === "string" ? list : list.join(",");
  if (text.trim() === "") throw new ChatError("invalid", "The list of servers is empty.");
  // It would pass for a host name, and go to the name server.
  if (hideTokens(text) !== text)
    throw new ChatError(
      "invalid",
      "That is a token, not a server. Give it with --token-file FILE or RDMA_CHAT_TOKEN.",
    );
  if (text.includes("://")) throw new ChatError("invalid", "A server is not a URL. Write HOST or HOST:PORT.");
  const servers = parseHostPorts(text, defaultPort);
  if (servers.length <= limits.servers) return servers;
  throw new ChatError("invalid", `You can name at most ${limits.servers} servers, not ${servers.length}.`);
}

const refusalOf = (error: unknown) => (error instanceof ChatError ? error.data.tokenRefused : undefined);

/** Sums up why no server could be used. A refusal counts for more than a server that is down. */
function explain(failures: unknown[]): unknown {
  const answer = failures.find(refusalOf) ?? failures.find((error) => codeOf(error) !== "no_daemon");
  if (answer || failures.length === 1) return answer ?? failures[0];
  return new ChatError("no_daemon", failures.map(messageOf).join(" "));
}

/** Chooses among the servers that a user listed. It stays with one until that one fails. */
export class Servers {
  readonly #addresses: Map<string, HostPort>;
  readonly #dial: DialServer;
  /** The servers in the order in which they will be tried. */
  #order: string[];

  constructor(addresses: readonly HostPort[], dial: DialServer) {
    this.#addresses = new Map(addresses.map((address) => [formatHostPort(address), address]));
    this.#order = [...this.#addresses.keys()];
    this.#dial = dial;
  }

  get all(): readonly string[] {
    return this.#order;
  }

  noteFailed(server: string): void {
    this.#order = [...this.#order.filter((other) => other !== server), server];
  }

  /** Connects to the first of the candidates that accepts the token. */
  dial(candidates = this.all, closed?: AbortSignal): Promise<Dialled> {
    const attempts = new AbortController();
    setMaxListeners(limits.servers, attempts.signal);
    const giveUp = () => attempts.abort();
    closed?.addEventListener("abort", giveUp);
    let timer: NodeJS.Timeout | undefined;
    return new Promise<Dialled>((resolve, reject) => {
      const failures: unknown[] = [];
      let [started, failed] = [0, 0];
      const start = (index: number) => {
        const server = candidates[index];
        if (index < started || server === undefined) return;
        started++;
        clearTimeout(timer);
        const startNext = () => start(index + 1);
        timer = setTimeout(startNext, headStartMs);
        this.#dialOne(server, attempts.signal, startNext).then(
          (stream) => {
            if (attempts.signal.aborted) {
              stream.on("error", () => {}).destroy();
              return reject(closedError());
            }
            giveUp();
            for (const passedOver of candidates.slice(0, index)) this.noteFailed(passedOver);
            resolve({ stream, server });
          },
          (error) => {
            failures[index] = error;
            if (attempts.signal.aborted) reject(closedError());
            else if (finalRefusals.includes(refusalOf(error))) reject(error);
            else if (++failed === candidates.length) reject(explain(failures));
            else startNext();
          },
        );
      };
      start(0);
    }).finally(() => {
      giveUp();
      clearTimeout(timer);
      closed?.removeEventListener("abort", giveUp);
    });
  }

  async #dialOne(server: string, signal: AbortSignal, onUnknownToken: () => void): Promise<Duplex> {
    for (let round = 0; ; round++) {
      try {
        return await this.#dial(this.#addresses.get(server) as HostPort, signal);
      } catch (error) {
        const pauseMs = unknownTokenPausesMs[round];
        if (refusalOf(error) !== "unknown" || pauseMs === undefined || signal.aborted) throw error;
        onUnknownToken();
        await sleep(pauseMs, undefined, { signal });
      }
    }
  }
}
