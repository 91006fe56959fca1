import type { PeerConnection } from "./connection.js";

/** Limits how many incoming connections may have an unfinished handshake, in all and from one address. */
export class PendingHandshakes {
  /** By remote host, and oldest first. */
  readonly #byHost = new Map<string, Set<PeerConnection>>();
  #count = 0;

  constructor(
    private readonly max: number,
    private readonly maxPerAddress: number,
  ) {}

  /** At a limit the oldest connection is dropped, so that idle connections cannot keep a real one out. */
  add(connection: PeerConnection): void {
    const { host } = connection.remote;
    const connections = this.#byHost.get(host) ?? new Set();
    if (connections.size >= this.maxPerAddress) this.#dropOldest(connections);
    else if (this.#count >= this.max) {
      this.#dropOldest(
        [...this.#byHost.values()].reduce((largest, next) => (next.size > largest.size ? next : largest)),
      );
    }
    this.#byHost.set(host, connections.add(connection));
    this.#count++;
  }

  remove(connection: PeerConnection): void {
    const connections = this.#byHost.get(connection.remote.host);
    if (connections?.delete(connection)) this.#count--;
    if (connections?.size === 0) this.#byHost.delete(connection.remote.host);
  }

  #dropOldest([oldest]: Set<PeerConnection>): void {
    oldest?.stream.destroy();
    if (oldest) this.remove(oldest);
  }
}
