import { connect, type Transport } from "../../client/index.js";
import { parseNodeName } from "../../protocol/model/names.js";
import { formatRoundTrip, parseDurationMs } from "../../text/units.js";
import { defineCommand, jsonOption } from "../shared/command.js";
import { parseInteger } from "../shared/option-values.js";
import { print, printJson } from "../shared/output.js";
import { summarise } from "../shared/round-trips.js";
import { sleep, withDaemonTimeout } from "../shared/timeouts.js";

export default defineCommand({
  operands: "NODE",
  details: "It times the link that messages use, from daemon to daemon, including encryption.",
  options: {
    count: { short: "c", value: "N", help: "Make N round trips (default: 10)." },
    interval: { short: "i", value: "T", help: "Pause this long between round trips (default: 0)." },
    json: jsonOption,
  },
  examples: ["rdma-chat ping node2", "rdma-chat ping node2 -c 1000 --json"],
  async run({ operands: [name = ""], options, daemon }) {
    const node = parseNodeName(name.replace(/:$/, ""));
    const count = parseInteger("-c", options.count ?? "10", 1, 1_000_000);
    const intervalMs = parseDurationMs(options.interval ?? "0");
    const client = await connect(daemon);
    // The link may move from TCP to RDMA during the run, and their times must not be mixed.
    const samples = new Map<Transport, number[]>();
    const interrupted = new Promise<void>((resolve) => process.once("SIGINT", () => resolve()));
    const measure = async () => {
      for (let done = 0; done < count; done++) {
        if (done > 0 && intervalMs > 0) await sleep(intervalMs);
        const { transport, rttUs } = await withDaemonTimeout(client.call("ping", { node }));
        if (!samples.has(transport)) samples.set(transport, []);
        samples.get(transport)?.push(rttUs);
      }
    };
    try {
      return await Promise.race([measure(), interrupted.then(() => 130)]);
    } finally {
      for (const [transport, times] of samples) {
        const summary = summarise(times);
        const [min, median, p99] = [summary.minUs, summary.medianUs, summary.p99Us].map(formatRoundTrip);
        const trips = `${summary.count} round trip${summary.count === 1 ? "" : "s"}`;
        if (options.json) printJson({ node, transport, ...summary });
        else print(`${node} over ${transport}: ${trips}, min ${min}, median ${median}, p99 ${p99}`);
      }
    }
  },
});
