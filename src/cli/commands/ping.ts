import { connect, type Transport } from "../../client/index.js";
import { parseNodeName } from "../../protocol/model/names.js";
import { parseDurationMs } from "../../text/units.js";
import { parseWhole } from "../shared/arguments.js";
import { defineCommand, jsonOption } from "../shared/command.js";
import { print, printJson } from "../shared/output.js";
import { formatRoundTrip, summarise } from "../shared/round-trips.js";
import { answered, pause } from "../shared/timeouts.js";

export default defineCommand({
  operands: "NODE",
  details: "It times the link that chat uses, from daemon to daemon, encryption included.",
  options: {
    count: { short: "c", value: "N", help: "how many round trips (default: 10)" },
    interval: { short: "i", value: "T", help: "pause between them (default: none)" },
    json: jsonOption,
  },
  examples: ["rdma-chat ping node2", "rdma-chat ping node2 -c 1000 --json"],
  async run({ operands: [name = ""], options, socket }) {
    const node = parseNodeName(name.replace(/:$/, ""));
    const count = parseWhole("-c", options.count ?? "10", 1, 1_000_000);
    const intervalMs = parseDurationMs(options.interval ?? "0");
    const client = await connect({ socket });
    // A link may move to RDMA meanwhile, and the two kinds of figure must not mix.
    const samples = new Map<Transport, number[]>();
    const interrupted = new Promise<void>((resolve) => process.once("SIGINT", () => resolve()));
    const measure = async () => {
      for (let done = 0; done < count; done++) {
        if (done > 0 && intervalMs > 0) await pause(intervalMs);
        const { transport, rttUs } = await answered(client.call("ping", { node }));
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
