import type { Duplex } from "node:stream";
import { ChatError } from "../errors.js";
import { formatDuration } from "../text/units.js";
import type { Connection } from "./connection.js";

interface WatchdogOptions {
  timeoutMs: number;
  /** Whether the server has good reason to be slow. It then gets `busyFactor` times as long. */
  isBusy(): boolean;
  /** Called when a server that had nothing to say has shown that it is alive. */
  onIdle?: (() => void) | undefined;
}

/** Silence is counted in checks and not by the clock, so that a client that was suspended does not blame the server. */
const checksPerTimeout = 3;
const busyFactor = 8;

/** Ends a connection whose server has gone silent. A server that hangs, or loses power, never closes it. */
export function watchForSilence(stream: Duplex, connection: Connection, options: WatchdogOptions): void {
  const { timeoutMs, isBusy, onIdle } = options;
  let silentChecks = 0;
  const check = () => {
    // A paused stream hears nothing, however much the server has sent.
    if (stream.isPaused()) silentChecks = 0;
    else if (++silentChecks === 2) {
      // This is the cheapest request. A send-only token gets a refusal, which shows just as well that the server is alive.
      connection.call("delivery", { ids: [] }).then(onIdle, () => {});
    } else if (silentChecks > checksPerTimeout * (isBusy() ? busyFactor : 1)) {
      const silence = formatDuration(((silentChecks - 1) * timeoutMs) / checksPerTimeout);
      const text = `The server ${connection.address} gave no answer in ${silence}.`;
      connection.end(new ChatError("no_daemon", text, { silent: true }));
    }
  };
  const timer = setInterval(check, timeoutMs / checksPerTimeout).unref();
  stream.once("close", () => clearInterval(timer));
  stream.on("data", () => {
    silentChecks = 0;
  });
}
