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
import { type PeerConnection, toPeerConnection } from "./connection.js";

export interface ListenerEvents {
  accepted(connection: PeerConnection): void;
  refused(reason: string): void;
  /** RDMA became available or unavailable, or the addresses to announce have changed. */
  changed(): void;
}

interface Binding extends HostPort {
  transport: Transport;
}

type Server = EventEmitter & { close(): unknown };

/** Devices and addresses can appear late, and a process with no device open gets no event for that, so it polls. */
const checkIntervalMs = 5000;

const keyOf = (binding: Binding) => `${binding.transport} ${formatHostPort(binding)}`;
const formatListenAddress = ({ host, port }: HostPort) => formatHostPort({ host: host || "::", port });

/** Keeps a listener open on each configured address and transport, and tracks whether RDMA works on this node. */
export class Listeners {
  #rdmaError: string | null = null;
  #hosts: string[] = [];
  #announced: Addresses = { tcp: [], rdma: [] };
  #problems: string[] = [];
  readonly #open = new Map<string, { binding: Binding; server: Server }>();
  #iwarpDevices = "";
  #timer: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(
    private readonly settings: Pick<Settings, "listen" | "security" | "transport" | "tos">,
    private readonly events: ListenerEvents,
    private readonly logger: Logger,
  ) {}

  /** Why RDMA cannot be used, or null if it can. */
  get rdmaError(): string | null {
    return this.#rdmaError;
  }

  /** The IP addresses that --listen resolved to at the last check. */
  get hosts(): readonly string[] {
    return this.#hosts;
  }

  /** Where other nodes can dial this one. */
  get announced(): Addresses {
    return this.#announced;
  }

  get problems(): readonly string[] {
    return this.#problems;
  }

  get listening(): Status["listening"] {
    return [...this.#open.values()].map(({ binding }) => ({
      transport: binding.transport,
      address: formatListenAddress(binding),
    }));
  }

  /** Rejects if a port is in use or needs root, because waiting would not help. Other failures are retried. */
  start(): Promise<void> {
    return this.#check(true);
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#timer);
    this.#closeWhere(() => true);
  }

  async #check(atStartup: boolean): Promise<void> {
    const { transport, security } = this.settings;
    const before = JSON.stringify([this.#rdmaError, this.#announced]);
    const rdma = availability();
    this.#rdmaError = rdma.ok ? null : rdma.message;
    const interfaces = rdma.ok && transport !== "tcp" ? await rdmaInterfaces() : [];
    const problems: string[] = [];
    if (transport === "rdma" && !rdma.ok) problems.push(`Waiting for RDMA. ${rdma.message}`);

    const addresses = await this.#resolve(problems);
    this.#hosts = addresses.map(({ host }) => host);
    const transports = (["rdma", "tcp"] as const).filter((candidate) =>
      candidate === "rdma" ? rdma.ok && transport !== "tcp" : transport !== "rdma",
    );
    const bindings = transports.flatMap((candidate) =>
      addresses.map((address) => ({ ...address, transport: candidate })),
    );
    // iWARP shares TCP's port numbers, and RDMA should get the port. So when the iWARP devices change, every
    // listener is closed and RDMA binds first.
    const iwarpDevices = String(interfaces.filter(({ iwarp }) => iwarp).map(({ device }) => device));
    const keys = new Set(iwarpDevices === this.#iwarpDevices ? bindings.map(keyOf) : []);
    this.#iwarpDevices = iwarpDevices;
    this.#closeWhere((key) => !keys.has(key));

    for (const binding of bindings) {
      if (this.#closed || this.#open.has(keyOf(binding))) continue;
      try {
        await this.#listen(binding);
      } catch (error) {
        const code = codeOf(error);
        const rdmaHasPort = this.#open.has(keyOf({ ...binding, transport: "rdma" }));
        if (code === "EADDRINUSE" && iwarpDevices && rdmaHasPort) continue;
        // With `auto`, an address on an interface without RDMA is simply used for TCP only.
        if (transport === "auto" && (code === "ENOTRDMA" || code === "ELOOPBACK")) continue;
        const problem = explainListenError(error, binding);
        if (atStartup && (code === "EADDRINUSE" || code === "EACCES"))
          throw new ChatError("unreachable", problem);
        problems.push(problem);
      }
    }
    if (this.#closed) return this.close();

    for (const problem of problems) {
      if (!this.#problems.includes(problem)) this.logger.warn({ event: "not-listening" }, problem);
    }
    this.#problems = problems;
    this.#announced = {
      tcp: this.#reachableAddresses("tcp", []),
      rdma: this.#reachableAddresses("rdma", interfaces),
    };
    if (atStartup || before !== JSON.stringify([this.#rdmaError, this.#announced])) this.events.changed();
    const settled = security.mode === "local" || (transport === "tcp" && problems.length === 0);
    if (!settled) this.#timer = setTimeout(() => void this.#check(false), checkIntervalMs);
  }

  async #resolve(problems: string[]): Promise<HostPort[]> {
    const addresses: HostPort[] = [];
    for (const { host, port } of this.settings.listen) {
      const known = host === "" || isIP(host) ? [host] : await localAddressesOf(host);
      const hosts = known ?? (await resolveHost(host).catch(() => []));
      if (known?.length === 0) problems.push(`Cannot listen on ${host} yet: it has no IP address.`);
      else if (hosts.length === 0) {
        problems.push(`Cannot listen on ${host} yet: no interface, RDMA device or host has that name.`);
      }
      addresses.push(...hosts.map((resolved) => ({ host: resolved, port })));
    }
    return addresses;
  }

  async #listen(binding: Binding): Promise<void> {
    const { transport, port } = binding;
    const { tos } = this.settings;
    const host = binding.host || undefined;
    const server =
      transport === "tcp"
        ? createTcpServer((socket) => this.events.accepted(toPeerConnection("tcp", socket))).listen({
            port,
            host,
            backlog: 4096,
          })
        : createRdmaServer(tos === null ? {} : { tos }, (socket) =>
            this.events.accepted(toPeerConnection("rdma", socket)),
          )
            .on("drop", ({ error }: Drop) => this.events.refused(error.message))
            .listen(port, host);
    await once(server, "listening");
    const key = keyOf(binding);
    this.#open.set(key, { binding, server });
    (server as Server).on("error", (error) => {
      this.logger.warn({ event: "not-listening" }, explainListenError(error, binding));
      if (this.#open.get(key)?.server === server) this.#closeWhere((other) => other === key);
      if (this.settings.transport === "tcp")
        this.#timer = setTimeout(() => void this.#check(false), checkIntervalMs);
    });
    this.logger.info({ event: "listening", transport, address: formatListenAddress(binding) }, "Listening");
  }

  #closeWhere(unwanted: (key: string) => boolean): void {
    for (const [key, { server }] of this.#open) {
      if (!unwanted(key)) continue;
      this.#open.delete(key);
      server.close();
    }
  }

  #reachableAddresses(transport: Transport, interfaces: RdmaInterface[]): HostPort[] {
    const expandWildcard = (wildcard: string) => {
      const all =
        transport === "rdma"
          ? interfaces.flatMap(({ active, addresses }) => (active ? addresses : []))
          : machineAddresses();
      const external = all.filter((address) => !isLoopback(address));
      return (external.length > 0 ? external : all).filter(
        (address) => wildcard !== "0.0.0.0" || isIP(address) === 4,
      );
    };
    return [...this.#open.values()]
      .filter(({ binding }) => binding.transport === transport)
      .flatMap(({ binding: { host, port } }) =>
        (isWildcard(host) ? expandWildcard(host) : [host]).map((host) => ({ host, port })),
      )
      .slice(0, limits.addressesPerNode);
  }
}

function explainListenError(error: unknown, binding: Binding): string {
  const failure = `Cannot listen on ${formatListenAddress(binding)} over ${binding.transport.toUpperCase()}`;
  if (binding.transport === "rdma") return `${failure}. ${explainFailure(error, null)}`;
  switch (codeOf(error)) {
    case "EADDRINUSE":
      return `${failure}: the port is in use, perhaps by another rdma-chatd. Choose another with --listen, or use --no-listen.`;
    case "EADDRNOTAVAIL":
      return `${failure} yet: no interface of this machine has that address.`;
    case "EACCES":
      return `${failure}: only root may use a port below 1024.`;
    default:
      return `${failure}: ${messageOf(error)}.`;
  }
}
