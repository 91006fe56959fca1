// Implements --discover. It keeps a beacon running on every RDMA interface that can multicast, as devices come and go.
import { isIPv4 } from "node:net";
import type { Logger } from "pino";
import { codeOf, messageOf } from "../../errors.js";
import { explainFailure } from "../../fabric/doctor/diagnosis.js";
import { rdmaInterfaces } from "../../fabric/inventory/interfaces.js";
import { availability, joinMulticast, type MulticastGroup } from "../../rdma/index.js";
import type { HostPort } from "../../text/host-port.js";
import { type Announcement, announcementKeys } from "./announcement.js";
import { runBeacon } from "./beacon.js";

const groupIpv4 = "239.255.74.71";
const groupIpv6 = "ff15::7471";
/** How often the interfaces are checked while all is well. */
const checkIntervalMs = 30_000;
/** The delay before the next check, by the number of failures in a row. */
const retryDelaysMs = [500, 1000, 2000, 5000];

export interface DiscoveryOptions {
  /** Announcements are sent with the first key and accepted with any. The list is empty with --insecure. */
  keys: readonly Buffer[];
  node: string;
  /** The port that this node listens on. If it is null, the node only looks for others. */
  port: number | null;
  tos: number | null;
  /** Returns the addresses that --listen resolves to. An empty list means every address. */
  localAddresses(): readonly string[];
  logger: Pick<Logger, "info" | "warn">;
  /** Called for every announcement from another node, which is about once a minute for each node. */
  found(node: string, address: HostPort): void;
  /** Called with the reason when discovery stops working or the reason changes, and with null when it recovers. */
  problem(text: string | null): void;
}

interface Candidate {
  device: string;
  iwarp: boolean;
  host: string;
}

class Discovery {
  readonly #keys: [Buffer, ...Buffer[]];
  /** The groups that have been joined, by local address. */
  readonly #groups = new Map<string, MulticastGroup>();
  /** Why a device will not multicast from an address. Such a pair is not tried again. */
  readonly #refusals = new Map<string, string>();
  readonly #closing = new AbortController();
  #timer: NodeJS.Timeout | undefined;
  #checks = Promise.resolve();
  #failures = 0;
  #fault: string | null = null;
  /** What has been heard so far. Other keys are worth a warning only while no peer has been heard. */
  #heard: "nothing" | "other-keys" | "peers" = "nothing";
  #reportedProblem: string | null = null;

  constructor(private readonly options: DiscoveryOptions) {
    this.#keys = announcementKeys(options.keys);
    this.#scheduleCheck(0);
  }

  close(): void {
    this.#closing.abort();
    clearTimeout(this.#timer);
    for (const host of this.#groups.keys()) this.#leave(host);
  }

  #scheduleCheck(delayMs: number): void {
    clearTimeout(this.#timer);
    if (this.#closing.signal.aborted) return;
    this.#timer = setTimeout(() => {
      this.#checks = this.#checks.then(() => this.#check());
    }, delayMs).unref();
  }

  /** Returns one address for each RDMA interface that the daemon uses, or the reason why there is none. */
  async #candidates(): Promise<Candidate[] | string> {
    const state = availability();
    if (!state.ok) return state.message;
    const chosen = this.options.localAddresses();
    const isChosen = (address: string) =>
      chosen.length === 0 ||
      [address, "", "::", ...(isIPv4(address) ? ["0.0.0.0"] : [])].some((one) => chosen.includes(one));
    const usable = (await rdmaInterfaces()).flatMap(({ device, iwarp, active, addresses }) => {
      const host = addresses.find(isChosen);
      return active && host ? [{ device, iwarp, host }] : [];
    });
    return usable.length > 0
      ? usable
      : "No RDMA port is up with an address that the daemon uses. Run `rdma-chat doctor` to see why.";
  }

  /** Says why the interface can never multicast, if that is known. */
  #whyUnsupported({ device, iwarp, host }: Candidate): string | undefined {
    return iwarp
      ? `${device} is an iWARP device, which has no multicast.`
      : this.#refusals.get(`${device} ${host}`);
  }

  async #check(): Promise<void> {
    if (this.#closing.signal.aborted) return;
    const found = await this.#candidates();
    if (this.#closing.signal.aborted) return;
    const candidates = typeof found === "string" ? [] : found;
    const supported = () => candidates.filter((candidate) => !this.#whyUnsupported(candidate));
    for (const joined of this.#groups.keys()) {
      if (!candidates.some(({ host }) => host === joined)) this.#leave(joined);
    }
    let fault = typeof found === "string" ? found : null;
    for (const { device, host } of supported()) {
      if (this.#groups.has(host)) continue;
      try {
        await this.#join(host);
      } catch (error) {
        if (codeOf(error) === "ENOTSUP") this.#refusals.set(`${device} ${host}`, messageOf(error));
        else fault = `On ${host}: ${explainFailure(error, null)}`;
      }
    }
    const [first] = candidates;
    const hopeless = first && supported().length === 0;
    this.#fault = hopeless ? `${this.#whyUnsupported(first)} Name the other nodes with --peer.` : fault;
    this.#reportProblem();
    this.#failures = fault ? this.#failures + 1 : 0;
    // A group may have ended while a later one was being joined.
    const settled = !fault && supported().every(({ host }) => this.#groups.has(host));
    this.#scheduleCheck(
      settled ? checkIntervalMs : (retryDelaysMs[Math.min(this.#failures, retryDelaysMs.length - 1)] ?? 0),
    );
  }

  async #join(host: string): Promise<void> {
    const { node, port, tos, logger } = this.options;
    const { signal } = this.#closing;
    const address = isIPv4(host) ? groupIpv4 : groupIpv6;
    const group = await joinMulticast({
      group: address,
      localAddress: host,
      sendDepth: 2,
      tos: tos ?? undefined,
      signal,
    });
    if (signal.aborted) return group.destroy();
    this.#groups.set(host, group.unref());
    logger.info(
      { event: "discovering", address: host, group: address },
      `Looking for peers on ${group.device}`,
    );
    const self = { node, host, port: port ?? 0 };
    runBeacon(group, { self, keys: this.#keys, heard: (heard) => this.#onAnnouncement(heard) })
      // The next check reports the problem, if it persists.
      .catch(() => {})
      .then(() => {
        if (this.#groups.get(host) !== group) return;
        this.#leave(host);
        this.#scheduleCheck(retryDelaysMs[0] ?? 0);
      });
  }

  #leave(host: string): void {
    this.#groups.get(host)?.destroy();
    this.#groups.delete(host);
  }

  #onAnnouncement(announcement: Announcement | "other-key"): void {
    if (this.#closing.signal.aborted) return;
    if (announcement === "other-key") {
      if (this.#heard === "nothing") this.#heard = "other-keys";
    } else if (announcement.node !== this.options.node || !this.#groups.has(announcement.host)) {
      // Another node with this node's name is reported too, so that the handshake warns both of them.
      this.#heard = "peers";
      if (announcement.port !== 0)
        this.options.found(announcement.node, { host: announcement.host, port: announcement.port });
    }
    this.#reportProblem();
  }

  #reportProblem(): void {
    const keysDiffer =
      "--discover hears only daemons whose keys differ from this node's. Copy the same key file to every node.";
    const fault = this.#fault && `--discover does not work. ${this.#fault}`;
    const text = fault ?? (this.#heard === "other-keys" ? keysDiffer : null);
    if (text === this.#reportedProblem || this.#closing.signal.aborted) return;
    this.#reportedProblem = text;
    if (text) this.options.logger.warn({ event: "discovery-problem" }, text);
    this.options.problem(text);
  }
}

/** Discovery never throws, and never keeps the process alive. To change the keys, close it and start it again. */
export function startDiscovery(options: DiscoveryOptions): { close(): void } {
  return new Discovery(options);
}
