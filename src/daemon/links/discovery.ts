// --discover: keeps a beacon on every RDMA interface that can multicast, as devices come and go.
import { isIPv4 } from "node:net";
import type { Logger } from "pino";
import { explainFailure } from "../../fabric/doctor/diagnosis.js";
import { rdmaInterfaces } from "../../fabric/inventory/interfaces.js";
import { availability, joinMulticast, type MulticastGroup } from "../../rdma/index.js";
import type { HostPort } from "../../text/host-port.js";
import { type Announcement, announcementKeys } from "./announcement.js";
import { runBeacon } from "./beacon.js";

const GROUP_IPV4 = "239.255.74.71";
const GROUP_IPV6 = "ff15::7471";
/** How soon the interfaces are looked at again: when all is well, and after each further failure. */
const SETTLED_CHECK_MS = 30_000;
const RETRY_MS = [500, 1000, 2000, 5000];

export interface DiscoveryOptions {
  /** The first seals announcements, and all are accepted. Empty with --insecure. */
  keys: readonly Buffer[];
  node: string;
  /** Where this node listens. With null it only looks for others. */
  port: number | null;
  /** The addresses that --listen stands for; none means every address. */
  localAddresses: readonly string[] | (() => readonly string[]);
  log: Pick<Logger, "info" | "warn">;
  /** Called for every announcement of another node, so about once a minute for each. */
  found(node: string, endpoint: HostPort): void;
  /** Called when the reason why discovery does not work changes. */
  problem(text: string | null): void;
}

class Discovery {
  readonly #keys: [Buffer, ...Buffer[]];
  /** By local address. */
  readonly #groups = new Map<string, MulticastGroup>();
  readonly #closing = new AbortController();
  #timer: NodeJS.Timeout | undefined;
  #checks = Promise.resolve();
  #failures = 0;
  #fault: string | null = null;
  #heard: "nobody" | "strangers" | "friends" = "nobody";
  #reported: string | null = null;

  constructor(private readonly options: DiscoveryOptions) {
    this.#keys = announcementKeys(options.keys);
    this.#checkIn(0);
  }

  close(): void {
    this.#closing.abort();
    clearTimeout(this.#timer);
    for (const host of this.#groups.keys()) this.#leave(host);
  }

  #checkIn(delayMs: number): void {
    clearTimeout(this.#timer);
    if (this.#closing.signal.aborted) return;
    this.#timer = setTimeout(() => {
      this.#checks = this.#checks.then(() => this.#check());
    }, delayMs).unref();
  }

  /** One address for each interface that can multicast, or the reason why there is none. */
  #hosts(): string[] | string {
    const state = availability();
    if (!state.ok) return state.message;
    const { localAddresses } = this.options;
    const chosen = typeof localAddresses === "function" ? localAddresses() : localAddresses;
    const isChosen = (address: string) =>
      chosen.length === 0 ||
      [address, "", "::", ...(isIPv4(address) ? ["0.0.0.0"] : [])].some((one) => chosen.includes(one));
    const usable = rdmaInterfaces().flatMap(({ device, iwarp, active, addresses }) => {
      const host = addresses.find(isChosen);
      return active && host ? [{ device, iwarp, host }] : [];
    });
    const hosts = usable.filter(({ iwarp }) => !iwarp).map(({ host }) => host);
    if (hosts.length > 0) return hosts;
    return usable[0]
      ? `${usable[0].device} is an iWARP device, which has no multicast. Name the other nodes with --peer.`
      : "No RDMA port is up with an address that the daemon uses. `rdma-chat doctor` says why.";
  }

  async #check(): Promise<void> {
    if (this.#closing.signal.aborted) return;
    const wanted = this.#hosts();
    const hosts = typeof wanted === "string" ? [] : wanted;
    for (const host of this.#groups.keys()) if (!hosts.includes(host)) this.#leave(host);
    let fault = typeof wanted === "string" ? wanted : null;
    for (const host of hosts.filter((host) => !this.#groups.has(host))) {
      await this.#join(host).catch((error: unknown) => {
        fault = `On ${host}: ${explainFailure(error, null)}`;
      });
    }
    this.#fault = fault;
    this.#report();
    this.#failures = fault ? this.#failures + 1 : 0;
    // A group may have ended while a later one was being joined.
    const settled = !fault && hosts.every((host) => this.#groups.has(host));
    this.#checkIn(
      settled ? SETTLED_CHECK_MS : (RETRY_MS[Math.min(this.#failures, RETRY_MS.length - 1)] ?? 0),
    );
  }

  async #join(host: string): Promise<void> {
    const { node, port, log } = this.options;
    const { signal } = this.#closing;
    const address = isIPv4(host) ? GROUP_IPV4 : GROUP_IPV6;
    const group = await joinMulticast({ group: address, localAddress: host, sendDepth: 2, signal });
    if (signal.aborted) return group.destroy();
    this.#groups.set(host, group.unref());
    log.info({ event: "discovering", address: host, group: address }, `Looking for peers on ${group.device}`);
    const self = { node, host, port: port ?? 0 };
    runBeacon(group, { self, keys: this.#keys, heard: (what) => this.#hear(what) })
      // The next check says what is wrong, if it still is.
      .catch(() => {})
      .then(() => {
        if (this.#groups.get(host) !== group) return;
        this.#leave(host);
        this.#checkIn(RETRY_MS[0] ?? 0);
      });
  }

  #leave(host: string): void {
    this.#groups.get(host)?.destroy();
    this.#groups.delete(host);
  }

  #hear(what: Announcement | "other-key"): void {
    if (this.#closing.signal.aborted) return;
    if (what === "other-key") {
      if (this.#heard === "nobody") this.#heard = "strangers";
    } else if (what.node !== this.options.node || !this.#groups.has(what.host)) {
      // Another node with this one's name is passed on too, so that the link can tell both of them.
      this.#heard = "friends";
      if (what.port !== 0) this.options.found(what.node, { host: what.host, port: what.port });
    }
    this.#report();
  }

  #report(): void {
    const strangers =
      "--discover hears only daemons whose keys differ from this node's. Copy the same key file to all.";
    const fault = this.#fault && `--discover does not work. ${this.#fault}`;
    const text = fault ?? (this.#heard === "strangers" ? strangers : null);
    if (text === this.#reported || this.#closing.signal.aborted) return;
    this.#reported = text;
    if (text) this.options.log.warn({ event: "discovery-problem" }, text);
    this.options.problem(text);
  }
}

/** Never throws, and never keeps the process alive. Start it again to change keys. */
export function startDiscovery(options: DiscoveryOptions): { close(): void } {
  return new Discovery(options);
}
