import { isIP } from "node:net";
import { limits } from "../../limits.js";
import { formatHostPort, type HostPort } from "../../text/host-port.js";
import type { Settings } from "../config/settings.js";
import { isWildcard, machineAddresses } from "./addresses.js";
import { type DialContext, Dialler } from "./dialler.js";

/** How long a link that was dialled for a message stays after the last one. */
const demandKeptMs = 10 * 60_000;

export const shortName = (host: string) => (isIP(host) ? null : (host.toLowerCase().split(".")[0] ?? null));

/** What cannot be told from the settings is found out by dialling. */
function isSelf({ host, port }: HostPort, { node, listen }: Settings, own: readonly string[]): boolean {
  const here = listen.filter((endpoint) => endpoint.port === port);
  if (shortName(host) === node || host.toLowerCase() === node) return here.length > 0 || listen.length === 0;
  return here.some((endpoint) => endpoint.host === host || (isWildcard(endpoint.host) && own.includes(host)));
}

/** Whom this node dials: the configured peers, the discovered ones, and those that a message waits for. */
export class DiallerSet {
  readonly #configured = new Map<string, Dialler>();
  readonly #discovered = new Map<string, Dialler>();
  readonly #demanded = new Map<string, { dialler: Dialler; timer: NodeJS.Timeout }>();

  constructor(
    private readonly context: DialContext,
    private readonly isAwaited: (node: string) => boolean,
  ) {}

  get all(): Dialler[] {
    const demanded = [...this.#demanded.values()].map(({ dialler }) => dialler);
    return [...this.#configured.values(), ...this.#discovered.values(), ...demanded].filter(
      ({ self }) => !self,
    );
  }

  /** The node names that the peer list suggests, answered or not. */
  get configuredNames(): string[] {
    return this.all.flatMap(({ endpoint, node }) => node ?? (endpoint && shortName(endpoint.host)) ?? []);
  }

  for(node: string): Dialler[] {
    return this.all.filter((dialler) => dialler.node === node);
  }

  /** The node that a host of the peer list turned out to be, or else may turn out to be. */
  nodeFor(name: string): string | null {
    let guess = null;
    for (const { endpoint, node } of this.#configured.values()) {
      const host = endpoint?.host.toLowerCase() ?? "";
      const short = shortName(host);
      if (node !== null && (host === name || short === name)) return node;
      // A fabric's names are the node's with a suffix, as in gpu01-ib.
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

  configure(settings: Settings): void {
    const own = machineAddresses();
    const peers = settings.peers.filter((peer) => !isSelf(peer, settings, own));
    const wanted = new Map(peers.map((peer) => [formatHostPort(peer), peer]));
    const removed = [...this.#configured].filter(([key]) => !wanted.has(key));
    for (const [key] of removed) this.#configured.delete(key);
    for (const dialler of this.all) dialler.retry();
    for (const [key, peer] of wanted) {
      if (!this.#configured.has(key)) this.#configured.set(key, new Dialler(peer, null, this.context));
    }
    for (const [, dialler] of removed) this.#retire(dialler, "no longer lists this node as a peer");
  }

  /** A node that called from a listed address, and listens there, has answered as good as if dialled. */
  recognise(node: string): void {
    const from = this.context.roster.get(node)?.link.wire.remote.host;
    const { tcp, rdma } = this.context.addressesOf(node);
    for (const endpoint of [...tcp, ...rdma]) {
      const dialler = endpoint.host === from ? this.#configured.get(formatHostPort(endpoint)) : undefined;
      if (dialler?.node !== null || dialler.self) continue;
      dialler.node = node;
      dialler.error = null;
    }
  }

  discover(node: string, endpoint: HostPort): void {
    const known = this.#discovered.get(node);
    if (known) known.endpoint = endpoint;
    else if (this.#discovered.size < limits.links) {
      this.#discovered.set(node, new Dialler(endpoint, node, this.context));
      this.context.changed();
    }
  }

  /** Something waits for a direct link to this node. */
  demand(node: string): void {
    const known = this.#demanded.get(node);
    if (known) known.timer.refresh();
    if (known || this.context.roster.get(node) || this.for(node).length > 0) return;
    const dialler = new Dialler(null, node, this.context);
    const timer = setTimeout(() => {
      if (this.isAwaited(node)) return void timer.refresh();
      this.#demanded.delete(node);
      this.#retire(dialler, "has no more messages for this node");
    }, demandKeptMs);
    this.#demanded.set(node, { dialler, timer });
    this.context.changed();
  }

  close(): void {
    for (const dialler of this.all) dialler.close();
    for (const { timer } of this.#demanded.values()) clearTimeout(timer);
  }

  #retire(dialler: Dialler, why: string): void {
    dialler.close();
    const member = this.context.roster.get(dialler.node);
    if (member?.link.dialled && this.for(member.node).length === 0) {
      member.link.close(`${member.link.ownHello.node} ${why}.`, true);
    }
    if (dialler.node !== null && this.isAwaited(dialler.node)) this.demand(dialler.node);
    this.context.changed();
  }
}
