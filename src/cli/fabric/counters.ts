import { connect } from "../../client/index.js";
import { limits } from "../../limits.js";
import type { Result } from "../../protocol/api/methods.js";
import { plural } from "../../text/plural.js";
import { defineCommand, jsonOption } from "../shared/command.js";
import { parseInteger } from "../shared/option-values.js";
import { flushed, print, printJson, warn } from "../shared/output.js";
import { type Cell, printTable } from "../shared/table.js";
import { sleep, withDaemonTimeout } from "../shared/timeouts.js";
import { parseWatch, startFrame, watchOptions } from "../shared/watch.js";
import { hostsHelp, parseHosts, portLabel, printAbsent, requireAnswer } from "./nodes.js";

const defaultRows = 20;

function printCounters({ nodes, counters, absent }: Result<"fabric.counters">, top: number): void {
  const rows = counters.slice(0, top).map((counter): Cell[] => {
    const { node, name, value, perSecond, meaning } = counter;
    const rate: Cell = perSecond ? { text: `+${perSecond}/s`, style: "red" } : perSecond;
    return [node, portLabel(counter), name, rate, value, meaning];
  });
  if (nodes.length === 0) print("No node answered.");
  else if (rows.length === 0) print(`No trouble counter is above zero on ${plural(nodes.length, "node")}.`);
  else printTable(["NODE", "PORT", "COUNTER", "RATE", "TOTAL", "USUALLY MEANS"], rows);
  if (rows.length > 0 && !counters.some(({ perSecond }) => perSecond))
    print("None of these is rising. The totals count from each adapter's last reset.");
  if (counters.length > top)
    print(`Use -n to see more of the ${plural(counters.length, "counter")} that are above zero.`);
  printAbsent(absent, false);
}

export default defineCommand({
  operands: "[HOSTS...]",
  details: `${hostsHelp} It shows the counters of loss and congestion that are above zero. They include every program's traffic.`,
  options: {
    ...watchOptions("2s"),
    top: {
      short: "n",
      value: "N",
      help: `Show the first N counters (default: ${defaultRows}, or all with --json).`,
    },
    json: jsonOption,
  },
  examples: ["rdma-chat fabric counters", "rdma-chat fabric counters --watch 'gpu[01-16]'"],
  async run({ operands, options, daemon }) {
    const nodes = parseHosts(operands);
    const { intervalMs, readings } = parseWatch(options, "2s");
    const top =
      options.top === undefined ? undefined : parseInteger("-n", options.top, 1, limits.fabricCounters);
    const client = await connect(daemon);
    for (let shown = 0, dueMs = 0; shown < readings; shown++) {
      await sleep(Math.max(0, dueMs - performance.now()));
      dueMs = performance.now() + intervalMs;
      const survey = await withDaemonTimeout(client.call("fabric.counters", { nodes }), 150_000);
      if (!options.watch) requireAnswer(survey, options.json);
      const time = new Date().toISOString();
      if (options.json) {
        for (const counter of survey.counters.slice(0, top)) printJson({ type: "counter", time, ...counter });
        printAbsent(survey.absent, true);
        if (survey.more && top === undefined)
          warn(`Only the first ${limits.fabricCounters} counters are shown.`);
      } else {
        if (options.watch) startFrame(shown);
        printCounters(survey, top ?? defaultRows);
      }
      await flushed();
    }
  },
});
