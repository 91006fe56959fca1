import { fstatSync } from "node:fs";
import { createRequire } from "node:module";
import { resolve } from "node:path";
import { connect } from "../../client/index.js";
import { ChatError } from "../../errors.js";
import { parseTime } from "../../text/times.js";
import { formatDuration, parseDurationMs } from "../../text/units.js";
import { defineCommand } from "../shared/command.js";
import { createFilter, filterOptions } from "../shared/message-filter.js";
import { parseInteger, rejectCombination, rejectEmpty } from "../shared/option-values.js";
import { drained, flushed, printNote, reportError } from "../shared/output.js";
import { warnAboutTargetTypos } from "../shared/target-typos.js";
import { withTimeout } from "../shared/timeouts.js";
import { printMessage, transcriptOptions } from "../shared/transcript.js";

const readerCheckMs = 250;
/** After --timeout, a reader that has stalled gets this long to take what was already printed. */
const lastOutputMs = 2000;

/**
 * Exits 0 once nothing reads stdout. A failed write would reveal that, but in a quiet room `tail | head -1`
 * has nothing to write, and Node cannot poll the writing end of a pipe.
 */
function exitWhenReaderCloses(): void {
  try {
    const stats = fstatSync(1);
    if (!stats.isFIFO() && !stats.isSocket()) return;
    const folder = process.env.RDMA_CHAT_NATIVE_DIR;
    const host: { hungUp(fd: number): boolean } = createRequire(import.meta.url)(
      folder ? resolve(folder, "host.node") : "#native/host.node",
    );
    const check = () => host.hungUp(1) && process.exit(0);
    check();
    setInterval(check, readerCheckMs).unref();
  } catch {
    // Without the addon, the next write will notice the closed pipe.
  }
}

function noteConnection(up: boolean): void {
  printNote(up ? "Reconnected to the daemon." : "The connection to the daemon was lost. Reconnecting...");
}

export default defineCommand({
  operands: "[TARGET...]",
  details:
    "With no target, it follows everything that you may read. It continues across daemon restarts, and from one server to the next, without missing or repeating a message.",
  options: {
    last: { short: "n", value: "N", help: "Start N messages back." },
    since: { value: "T", help: "Start at this time, such as 2h, 14:30, yesterday or 2026-12-25." },
    after: {
      value: "CURSOR",
      help: "Start after this cursor, which must come from this node or from a listed server.",
    },
    all: { help: "Start with the oldest stored message." },
    ...filterOptions,
    reactions: { help: "Also print reactions." },
    count: { short: "c", value: "N", help: "Exit 0 after printing N messages." },
    timeout: { value: "T", help: "Exit 4 after this long in total." },
    ...transcriptOptions,
  },
  unknownOptionHints: { options: ["-f", "-F", "--follow"], hint: "tail always follows new messages." },
  examples: [
    "rdma-chat tail ops -n 10",
    "rdma-chat tail job-42 --all --match '^go$' --count 1 --timeout 1h",
    "rdma-chat tail --json | jq -r .text",
  ],
  async run({ operands, options, daemon }) {
    rejectCombination(options, "last", "since", "after", "all");
    rejectEmpty("--after", options.after);
    const count = options.count === undefined ? undefined : parseInteger("--count", options.count, 1);
    const timeoutMs = options.timeout === undefined ? undefined : parseDurationMs(options.timeout);
    const deadline = performance.now() + (timeoutMs ?? Number.POSITIVE_INFINITY);
    const matches = createFilter(options, deadline);
    const start = {
      last: options.last === undefined ? undefined : parseInteger("-n", options.last),
      since: parseTime("--since", options.since),
      after: options.after,
      oldest: options.all,
      reactions: options.reactions,
    };
    const client = await connect(daemon);
    exitWhenReaderCloses();
    void warnAboutTargetTypos(client, operands);
    let printed = 0;
    const timedOut = () => {
      client.close();
      const seen = count ? `, with ${printed} of ${count} messages` : "";
      const error = new ChatError("timeout", `Timed out after ${formatDuration(timeoutMs ?? 0)}${seen}.`);
      setTimeout(() => process.exit(reportError(error)), lastOutputMs).unref();
      return error;
    };
    const follow = async () => {
      const to = operands.length > 0 ? operands : undefined;
      for await (const message of await client.subscribe({ to, ...start, onConnection: noteConnection })) {
        // No timer fires while this loop works through messages that have already arrived.
        if (performance.now() >= deadline) throw timedOut();
        if (!matches(message)) continue;
        printMessage(message, options);
        if (++printed === count) return flushed();
        await drained();
      }
    };
    return timeoutMs === undefined
      ? follow()
      : withTimeout(Math.max(0, deadline - performance.now()), follow(), timedOut);
  },
});
