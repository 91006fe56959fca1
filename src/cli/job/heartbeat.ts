import { usageError } from "../../command-line.js";
import { limits } from "../../limits.js";
import { parseTarget } from "../../protocol/model/names.js";
import { quoted } from "../../text/display.js";
import { formatDuration, parseDurationMs } from "../../text/units.js";
import type { JobLink } from "./job-link.js";

/** A job calls this many times in each period, so that a daemon can restart between two calls. */
const callsPerPeriod = 4;
const longestPauseMs = 3_600_000;
const retryMs = 500;
/** A heartbeat that is not ended causes an alert, so that is worth a longer wait for a restarting daemon. */
const restartMs = 15_000;

export function parseWithinMs(flag: string, text: string): number {
  const ms = parseDurationMs(text);
  if (ms >= limits.shortestHeartbeatMs && ms <= limits.longestHeartbeatMs) return ms;
  const range = [limits.shortestHeartbeatMs, limits.longestHeartbeatMs].map(formatDuration).join(" to ");
  throw usageError(`${flag} takes a duration from ${range}, not ${quoted(text)}.`);
}

export function checkHeartbeatTarget(to: string): void {
  if (!("node" in parseTarget(to))) return;
  throw usageError(
    `A heartbeat tells a room, a person or a group. ${quoted(to)} depends on one node, which may be the one that fails.`,
  );
}

/** Keeps a heartbeat going for as long as this process lives. */
export class JobHeartbeat {
  #timer: NodeJS.Timeout | undefined;
  #finished = false;
  #hasCalled = false;

  constructor(
    private readonly link: JobLink,
    private readonly to: string,
    private readonly name: string,
    private readonly withinMs: number,
  ) {
    void this.#beat();
  }

  /** Ends the heartbeat. It never rejects. */
  async finish(): Promise<void> {
    this.#finished = true;
    clearTimeout(this.#timer);
    if (!this.#hasCalled) return;
    const { to, name } = this;
    await this.link
      .lastCall((client) => client.call("heartbeat.done", { to, name }), restartMs)
      .catch((error) => this.link.warnOnce("The heartbeat was not ended, so an alert may follow.", error));
  }

  async #beat(): Promise<void> {
    const { to, name, withinMs } = this;
    let pauseMs = Math.min(withinMs / callsPerPeriod, longestPauseMs);
    try {
      const client = await this.link.client();
      if (this.#finished) return;
      this.#hasCalled = true;
      // No later job has this name, so there is no reason to remember it.
      const { watched } = await client.call("heartbeat", { to, name, withinMs, keepMs: 0 });
      // A job's own daemon may have only just started. The next call names the nodes that have linked by then.
      if (watched === false) pauseMs = Math.min(pauseMs, 10 * retryMs);
    } catch (error) {
      this.link.warnOnce("The heartbeat is not getting through, but the job is not affected.", error);
      pauseMs = Math.min(pauseMs, retryMs);
    }
    if (!this.#finished) this.#timer = setTimeout(() => void this.#beat(), pauseMs);
  }
}
