import { fstatSync } from "node:fs";
import type { Peer } from "../../protocol/api/results.js";
import type { Settings } from "../config/settings.js";
import { notifySystemd } from "../system/host.js";

/** Links come up in bursts, and this delay lets a whole burst share one status update. */
const statusDelayMs = 250;

/** Child processes inherit JOURNAL_STREAM even when their output goes elsewhere, so compare it with the stream. */
export function goesToJournal(fd: number): boolean {
  if (!process.env.JOURNAL_STREAM) return false;
  const { dev, ino } = fstatSync(fd, { bigint: true });
  return process.env.JOURNAL_STREAM === `${dev}:${ino}`;
}

/** Converts a pino level to a syslog priority, as the line prefix that the journal reads and removes. */
export function priorityPrefix(level: number): string {
  return `<${level >= 60 ? 2 : level >= 50 ? 3 : level >= 40 ? 4 : level >= 30 ? 6 : 7}>`;
}

export function statusLine({ node, security }: Pick<Settings, "node" | "security">, peers: Peer[]): string {
  if (security.mode === "local") return `${node}: no cluster key, so serving this node only`;
  if (peers.length === 0) return `${node}: no peers yet`;
  const up = peers.filter(({ state }) => state === "up");
  const onRdma = up.filter(({ transport }) => transport === "rdma").length;
  return `${node}: ${up.length} of ${peers.length} peers up, ${onRdma} on RDMA, ${up.length - onRdma} on TCP`;
}

/** Reports the daemon's state to systemd. Outside systemd it does nothing and sets no timer. */
export class SystemdNotifier {
  private lastStatus = "";
  private statusTimer: NodeJS.Timeout | undefined;
  private isStopping = false;

  constructor(private readonly status: () => string) {}

  /** The keep-alive comes from a timer, so systemd restarts the daemon if its event loop is stuck. */
  startWatchdog(): void {
    const { WATCHDOG_USEC, WATCHDOG_PID = process.pid } = process.env;
    const periodMs = Math.min(Number(WATCHDOG_USEC) / 1000 / 3, 3_600_000);
    if (!(periodMs > 0) || Number(WATCHDOG_PID) !== process.pid) return;
    setInterval(() => notifySystemd("WATCHDOG=1"), periodMs).unref();
  }

  ready(): void {
    if (!process.env.NOTIFY_SOCKET || this.isStopping) return;
    this.lastStatus = this.status();
    notifySystemd(`READY=1\nSTATUS=${this.lastStatus}`);
  }

  statusChanged(): void {
    if (!process.env.NOTIFY_SOCKET) return;
    this.statusTimer ??= setTimeout(() => {
      this.statusTimer = undefined;
      const line = this.isStopping ? this.lastStatus : this.status();
      if (line !== this.lastStatus) notifySystemd(`STATUS=${line}`);
      this.lastStatus = line;
    }, statusDelayMs).unref();
  }

  reloading(): void {
    notifySystemd(`RELOADING=1\nMONOTONIC_USEC=${process.hrtime.bigint() / 1000n}`);
  }

  stopping(): void {
    this.isStopping = true;
    notifySystemd("STOPPING=1\nSTATUS=Sending the remaining messages to peers");
  }
}
