import type { Peer } from "../../protocol/api/results.js";
import type { Settings } from "../config/settings.js";
import { notifySystemd } from "../system/host.js";

/** Links come up in bursts, and one status line will do for a burst. */
const statusDelayMs = 250;

export function statusLine({ node, security }: Settings, peers: Peer[]): string {
  if (security.mode === "local") return `${node}: no cluster key, so serving this node only`;
  if (peers.length === 0) return `${node}: no peers yet`;
  const up = peers.filter(({ state }) => state === "up");
  const onRdma = up.filter(({ transport }) => transport === "rdma").length;
  return `${node}: ${up.length} of ${peers.length} peers up, ${onRdma} on RDMA, ${up.length - onRdma} on TCP`;
}

/** Tells systemd how the daemon is. Outside systemd it does nothing, and sets no timer. */
export class Systemd {
  private shown = "";
  private pending: NodeJS.Timeout | undefined;
  private isStopping = false;

  constructor(private readonly status: () => string) {}

  /** From a timer, so that a stuck event loop gets the daemon restarted. */
  feedWatchdog(): void {
    const { WATCHDOG_USEC, WATCHDOG_PID = process.pid } = process.env;
    const periodMs = Math.min(Number(WATCHDOG_USEC) / 1000 / 3, 3_600_000);
    if (!(periodMs > 0) || Number(WATCHDOG_PID) !== process.pid) return;
    setInterval(() => notifySystemd("WATCHDOG=1"), periodMs).unref();
  }

  ready(): void {
    if (!process.env.NOTIFY_SOCKET || this.isStopping) return;
    this.shown = this.status();
    notifySystemd(`READY=1\nSTATUS=${this.shown}`);
  }

  statusChanged(): void {
    if (!process.env.NOTIFY_SOCKET) return;
    this.pending ??= setTimeout(() => {
      this.pending = undefined;
      const line = this.isStopping ? this.shown : this.status();
      if (line !== this.shown) notifySystemd(`STATUS=${line}`);
      this.shown = line;
    }, statusDelayMs).unref();
  }

  reloading(): void {
    notifySystemd(`RELOADING=1\nMONOTONIC_USEC=${process.hrtime.bigint() / 1000n}`);
  }

  stopping(): void {
    this.isStopping = true;
    notifySystemd("STOPPING=1\nSTATUS=Handing messages over to peers");
  }
}
