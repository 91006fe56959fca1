import { type EventEmitter, once } from "node:events";
import { createServer as createTcpServer, isIP } from "node:net";
import type { Logger } from "pino";
import { ChatError, codeOf, messageOf } from "../../errors.js";
import { explainFailure } from "../../fabric/doctor/diagnosis.js";
import { localAddressesOf, type RdmaInterface, rdmaInterfaces } from "../../fabric/inventory/interfaces.js";
import { limits } from "../../limits.js";
import type { Status, Transport } from "../../protocol/api/results.js";
import { availability, createServer as createRdmaServer, type Drop } from "../../rdma/index.js";
import { formatHostPort, type HostPort } from "../../text/host-port.js";
import type { Settings } from "../config/settings.js";
import type { Addresses } from "./addresses.js";
import { isLoopback, isWildcard, machineAddresses, resolveHost } from "./addresses.js";
import { toWire, type Wire } from "./wire.js";

export interface ListenerEvents {
  arrived(wire: Wire): void;
  refused(reason: string): void;
  /** RDMA came or went, or the addresses to announce are different. */
  changed(): void;
}

interface Slot extends HostPort {
  transport: Transport;
}

type Server = EventEmitter & { close(): unknown };

/** Devices and addresses come late, and no event tells a process that has no device open. */
const checkMs = 5000;

const keyOf = (slot: Slot) => `${slot.transport} ${formatHostPort(slot)}`;
const shown = ({ host, port }: HostPort) => formatHostPort({ host: host || "::", port });

/** This node's side of the network: whether RDMA works, and a listener wherever there should be one. */
export class Listeners {
  /** Why RDMA cannot be used, or null. */
  rdmaError: string | null = null;
  /** What --listen stands for now. */
  addresses: string[] = [];
  announced: Addresses = { tcp: [], rdma: [] };
  problems: string[] = [];
  readonly #open = new Map<string, { slot: Slot; server: Server }>();
  #iwarpDevices = "";
  #timer: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(
    private readonly settings: Settings,
    private readonly events: ListenerEvents,
    private readonly log: Logger,
  ) {}

  get listening(): Status["listening"] {
    return [...this.#open.values()].map(({ slot }) => ({ transport: slot.transport, address: shown(slot) }));
  }

  /** Rejects for what waiting would not mend: a port that is taken, or not ours to take. */
  start(): Promise<void> {
    return this.#check(true);
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#timer);
    this.#closeWhere(() => true);
  }

  async #check(first: boolean): Promise<void> {
    const { transport, security } = this.settings;
    const before = JSON.stringify([this.rdmaError, this.announced]);
    const rdma = availability();
    this.rdmaError = rdma.ok ? null : rdma.message;
    const interfaces = rdma.ok && transport !== "tcp" ? rdmaInterfaces() : [];
    const problems: string[] = [];
    if (transport === "rdma" && !rdma.ok) problems.push(`Waiting for RDMA. ${rdma.message}`);

    const endpoints = await this.#resolve(problems);
    this.addresses = endpoints.map(({ host }) => host);
    const transports = (["rdma", "tcp"] as const).filter((kind) =>
      kind === "rdma" ? rdma.ok && transport !== "tcp" : transport !== "rdma",
    );
    const slots = transports.flatMap((kind) =>
      endpoints.map((endpoint) => ({ ...endpoint, transport: kind })),
    );
    // iWARP shares TCP's port numbers, and RDMA is to have the port, so it must bind first.
    const iwarpDevices = String(interfaces.filter(({ iwarp }) => iwarp).map(({ device }) => device));
    const keys = new Set(iwarpDevices === this.#iwarpDevices ? slots.map(keyOf) : []);
    this.#iwarpDevices = iwarpDevices;
    this.#closeWhere((key) => !keys.has(key));

    for (const slot of slots) {
      if (this.#closed || this.#open.has(keyOf(slot))) continue;
      try {
        await this.#listen(slot);
      } catch (error) {
        const code = codeOf(error);
        const rdmaHasIt = this.#open.has(keyOf({ ...slot, transport: "rdma" }));
        if (code === "EADDRINUSE" && iwarpDevices && rdmaHasIt) continue;
        // In auto, an address of a plain interface is a TCP address and nothing more.
        if (transport === "auto" && (code === "ENOTRDMA" || code === "ELOOPBACK")) continue;
        const problem = explain(error, slot);
        if (first && (code === "EADDRINUSE" || code === "EACCES"))
          throw new ChatError("unreachable", problem);
        problems.push(problem);
      }
    }
    if (this.#closed) return this.close();

    for (const problem of problems) {
      if (!this.problems.includes(problem)) this.log.warn({ event: "not-listening" }, problem);
    }
    this.problems = problems;
    this.announced = { tcp: this.#reachable("tcp", []), rdma: this.#reachable("rdma", interfaces) };
    if (first || before !== JSON.stringify([this.rdmaError, this.announced])) this.events.changed();
    const settled = security.mode === "local" || (transport === "tcp" && problems.length === 0);
    if (!settled) this.#timer = setTimeout(() => void this.#check(false), checkMs);
  }

  async #resolve(problems: string[]): Promise<HostPort[]> {
    const endpoints: HostPort[] = [];
    for (const { host, port } of this.settings.listen) {
      const known = host === "" || isIP(host) ? [host] : localAddressesOf(host);
      const addresses = known ?? (await resolveHost(host).catch(() => []));
      if (known?.length === 0) problems.push(`Cannot listen on ${host} yet: it has no IP address.`);
      else if (addresses.length === 0) {
        problems.push(`Cannot listen on ${host} yet: no interface, RDMA device or host has that name.`);
      }
      endpoints.push(...addresses.map((address) => ({ host: address, port })));
    }
    return endpoints;
  }

  async #listen(slot: Slot): Promise<void> {
    const { transport, port } = slot;
    const { tos } = this.settings;
    const host = slot.host || undefined;
    const server =
      transport === "tcp"
        ? createTcpServer((socket) => this.events.arrived(toWire("tcp", socket))).listen({
            port,
            host,
            backlog: 4096,
          })
        : createRdmaServer(tos === null ? {} : { tos }, (socket) =>
            this.events.arrived(toWire("rdma", socket)),
          )
            .on("drop", ({ error }: Drop) => this.events.refused(error.message))
            .listen(port, host);
    await once(server, "listening");
    const key = keyOf(slot);
    this.#open.set(key, { slot, server });
    (server as Server).on("error", (error) => {
      this.log.warn({ event: "not-listening" }, explain(error, slot));
      if (this.#open.get(key)?.server === server) this.#closeWhere((other) => other === key);
      if (this.settings.transport === "tcp") this.#timer = setTimeout(() => void this.#check(false), checkMs);
    });
    this.log.info({ event: "listening", transport, address: shown(slot) }, "Listening");
  }

  #closeWhere(unwanted: (key: string) => boolean): void {
    for (const [key, { server }] of this.#open) {
      if (!unwanted(key)) continue;
      this.#open.delete(key);
      server.close();
    }
  }

  #reachable(transport: Transport, interfaces: RdmaInterface[]): HostPort[] {
    const every = (wildcard: string) => {
      const all =
        transport === "rdma"
          ? interfaces.flatMap(({ active, addresses }) => (active ? addresses : []))
          : machineAddresses();
      const outer = all.filter((address) => !isLoopback(address));
      return (outer.length > 0 ? outer : all).filter(
        (address) => wildcard !== "0.0.0.0" || isIP(address) === 4,
      );
    };
    return [...this.#open.values()]
      .filter(({ slot }) => slot.transport === transport)
      .flatMap(({ slot: { host, port } }) =>
        (isWildcard(host) ? every(host) : [host]).map((host) => ({ host, port })),
      )
      .slice(0, limits.addressesPerNode);
  }
}

function explain(error: unknown, slot: Slot): string {
  const what = `Cannot listen on ${shown(slot)} over ${slot.transport.toUpperCase()}`;
  if (slot.transport === "rdma") return `${what}. ${explainFailure(error, null)}`;
  switch (codeOf(error)) {
    case "EADDRINUSE":
      return `${what}: the port is in use, perhaps by another rdma-chatd. Choose another with --listen, or use --no-listen.`;
    case "EADDRNOTAVAIL":
      return `${what} yet: no interface of this machine has that address.`;
    case "EACCES":
      return `${what}: only root may use a port below 1024.`;
    default:
      return `${what}: ${messageOf(error)}.`;
  }
}
