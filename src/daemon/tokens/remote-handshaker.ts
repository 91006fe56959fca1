import type { Socket } from "node:net";
import type { Logger } from "pino";
import { preambles, readBytes } from "../../auth/preamble.js";
import { acceptWithPsk } from "../../auth/psk-tls.js";
import { signatureBytes, verifyConnection } from "../../auth/token-keys.js";
import { limits } from "../../limits.js";
import type { TokenInfo } from "../../protocol/api/tokens.js";
import type { Settings } from "../config/settings.js";
import type { PeerConnection } from "../links/connection.js";
import { PendingHandshakes } from "../links/pending-handshakes.js";
import type { Tokens } from "./tokens.js";

const logIntervalMs = 60_000;

/**
 * Finds out which token a remote client holds. These handshakes have limits of their own, so that no number of them
 * takes a place from a peer.
 */
export class RemoteHandshaker {
  readonly #pending = new PendingHandshakes(limits.remoteHandshakes, limits.remoteHandshakesPerAddress);
  #loggedAt = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly settings: Pick<Settings, "security" | "remoteClients">,
    private readonly tokens: Pick<Tokens, "find">,
    /** Takes over a client that has proved that it holds the token. The token may still be revoked or expired. */
    private readonly serve: (socket: Socket, token: TokenInfo) => Promise<void>,
    private readonly logger: Logger,
  ) {}

  /** Takes over a connection whose preamble has been read, and was a remote client's. */
  async accept(connection: PeerConnection): Promise<void> {
    const { stream, remote } = connection;
    this.#pending.add(connection);
    const timer = setTimeout(() => stream.destroy(), limits.handshakeMs).unref();
    const problem = await this.#shakeHands(connection).catch(
      () => "Its token is not known here, or it did not finish its handshake.",
    );
    clearTimeout(timer);
    this.#pending.remove(connection);
    if (problem === null) return;
    // The last bytes tell the client what was wrong, so they get one turn of the event loop to leave.
    setImmediate(() => stream.destroy());
    // An outsider must not be able to fill the log.
    if (performance.now() - this.#loggedAt < logIntervalMs) return;
    this.#loggedAt = performance.now();
    this.logger.warn(
      { event: "client-refused", address: remote.host },
      `Refused a remote client. ${problem}`,
    );
  }

  /** Resolves with the reason for a refusal, or with null once the client has been handed on. */
  async #shakeHands({ stream, transport }: PeerConnection): Promise<string | null> {
    if (this.settings.security.mode === "insecure") {
      stream.write(preambles.insecure);
      return "A daemon that runs with --insecure refuses tokens.";
    }
    if (!this.settings.remoteClients || transport !== "tcp") {
      stream.write(preambles.noClients);
      return "They are accepted only with --remote-clients, and only over TCP.";
    }
    stream.write(preambles.token);
    const { socket, found } = await acceptWithPsk(stream, (id) => this.tokens.find(id));
    const signature = await readBytes(socket, signatureBytes);
    if (!signature || !verifyConnection(socket, found.publicKey, signature))
      return `It has what nodes store of the token ${found.info.id}, but did not prove that it has the token.`;
    await this.serve(socket, found.info);
    return null;
  }
}
