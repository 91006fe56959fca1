import { isIP } from "node:net";
import { limits } from "../../limits.js";
import { formatHostPort, type HostPort } from "../../text/host-port.js";
import type { Settings } from "../config/settings.js";
import { isWildcard, machineAddresses } from "./addresses.js";
import { type DialContext, Dialler } from "./dialler.js";

type PeerSettings = Pick<Settings, "node" | "listen" | "peers">;

/** How long a link that was dialled on request is kept after the last request. */
const requestedLinkKeptMs = 10 * 60_000;

/** Returns the first label of a host name, or null for an IP address. */
export const shortHostName = (host: string) =>
  isIP(host) ? null : (host.toLowerCase().split(".")[0] ?? null);

/** Whether the settings show that a peer's address is this node's own. Other such addresses are found by dialling. */
function isSelf(
  { host, port }: HostPort,
  { node, listen }: PeerSettings,
  ownAddresses: readonly string[],
): boolean {
  const onSamePort = listen.filter((address) => address.port === port);
  if (shortHostName(host) === node || host.toLowerCase() === node)
    return onSamePort.length > 0 || listen.length === 0;
  return onSamePort.some(
    (address) => address.host === host || (isWildcard(address.host) && ownAddresses.includes(host)),
  );
}

/** Keeps a dialler for each configured peer, each discovered node, and each node to which a link was requested. */
export class DiallerSet {
  readonly #configured = new Map<string, Dialler>();
  readonly #discovered = new Map<string, Dialler>();
  readonly #requested = new Map<string, { dialler: Dialler; timer: NodeJS.Timeout }>();

  constructor(
    private readonly context: DialContext,
    private readonly hasQueuedMessages: (node: string) => boolean,
  ) {}

  get all(): Dialler[] {
    const requested = [...this.#requested.values()].map(({ dialler }) => dialler);
    return [...this.#configured.values(), ...this.#discovered.values(), ...requested].filter(
      ({ isSelf }) => !isSelf,
    );
  }

  /** The names of the nodes that are being dialled. For an address that has not answered, the host name is a guess. */
  get configuredNames(): string[] {
    return this.all.flatMap(({ address, node }) => node ?? (address && shortHostName(address.host)) ?? []);
  }

  forNode(node: string): Dialler[] {
    return this.all.filter((dialler) => dialler.node === node);
  }

  /** Returns the node that answered at a host in the peer list, or else a guess at its name, or else null. */
  nodeForHost(name: string): string | null {
    let guess = null;
    for (const { address, node } of this.#configured.values()) {
      const host = address?.host.toLowerCase() ?? "";
      const short = shortHostName(host);
      if (node !== null && (host === name || short === name)) return node;
      // A host name on the fabric is often the node's name with a suffix, as in gpu01-ib.
      if (node === null && short === name) guess = name;
      else if (
        node === null &&
        short?.startsWith(`${name}-`) &&
        /^[a-z]+\d?$/.test(short.slice(name.length + 1))
      )
        guess = name;
      else if (node === null && short !== null && host === name) guess = short;
    }
    return guess;
  }

  configure(settings: PeerSettings): void {
    const ownAddresses = machineAddresses();
    const peers = settings.peers.filter((peer) => !isSelf(peer, settings, ownAddresses));
    const wanted = new Map(peers.map((peer) => [formatHostPort(peer), peer]));
    const removed = [...this.#configured].filter(([key]) => !wanted.has(key));
    for (const [key] of removed) this.#configured.delete(key);
    for (const dialler of this.all) dialler.retry();
    for (const [key, peer] of wanted) {
      if (!this.#configured.has(key)) this.#configured.set(key, new Dialler(peer, null, this.context));
    }
    for (const [, dialler] of removed) this.#remove(dialler, "no longer lists this node as a peer");
  }

  /** If a node has dialled in from a configured address and also listens there, it is the node at that address. */
  identifyByAddress(node: string): void {
    const remoteHost = this.context.links.get(node)?.link.connection.remote.host;
    const { tcp, rdma } = this.context.addressesOf(node);
    for (const address of [...tcp, ...rdma]) {
      if (address.host === remoteHost) this.#configured.get(formatHostPort(address))?.identify(node);
    }
  }

  addDiscovered(node: string, address: HostPort): void {
    const known = this.#discovered.get(node);
    if (known) known.setAddress(address);
    else if (this.#discovered.size < limits.links) {
      this.#discovered.set(node, new Dialler(address, node, this.context));
      this.context.changed();
    }
  }

  /** Dials a node for a while because a message or a file needs a direct link, unless it is linked or being dialled. */
  request(node: string): void {
    const known = this.#requested.get(node);
    if (known) known.timer.refresh();
    if (known || this.context.links.get(node) || this.forNode(node).length > 0) return;
    const dialler = new Dialler(null, node, this.context);
    const timer = setTimeout(() => {
      if (this.hasQueuedMessages(node)) return void timer.refresh();
      this.#requested.delete(node);
      this.#remove(dialler, "has no more messages for this node");
    }, requestedLinkKeptMs);
    this.#requested.set(node, { dialler, timer });
    this.context.changed();
  }

  isConfigured(node: string): boolean {
    const { tcp, rdma } = this.context.addressesOf(node);
    return (
      this.nodeForHost(node) === node ||
      [...this.#configured.values()].some((dialler) => dialler.node === node) ||
      [...tcp, ...rdma].some((address) => this.#configured.get(formatHostPort(address))?.node === null)
    );
  }

  /** Stops dialling a node, unless it is a configured peer. */
  forget(node: string): void {
    const requested = this.#requested.get(node);
    clearTimeout(requested?.timer);
    requested?.dialler.close();
    this.#requested.delete(node);
    this.#discovered.get(node)?.close();
    this.#discovered.delete(node);
  }

  close(): void {
    for (const dialler of this.all) dialler.close();
    for (const { timer } of this.#requested.values()) clearTimeout(timer);
  }

  #remove(dialler: Dialler, reason: string): void {
    dialler.close();
    const active = this.context.links.get(dialler.node);
    if (active?.link.dialled && this.forNode(active.node).length === 0) {
      active.link.close(`${active.link.ownHello.node} ${reason}.`, true);
    }
    if (dialler.node !== null && this.hasQueuedMessages(dialler.node)) this.request(dialler.node);
    this.context.changed();
  }
}
