import { nearestRank } from "../../../text/percentile.js";
import { plural } from "../../../text/plural.js";
import { formatBytes } from "../../../text/units.js";
import { maxRetries } from "../flow.js";
import { modes } from "../modes.js";
import type { FlowSpec } from "../scenario.js";
import type { Outcome, Unfinished } from "../simulation.js";
import { formatCount, formatNs, nameOf } from "./words.js";

const listedFlows = 5;

/** These are the fields of `--json`. Times and slowdowns cover the flows that finished, and are null if none did. */
export function summarise({ mode, flows, completions, counters, deadlock }: Outcome) {
  const times = Float64Array.from(completions, ({ ns }) => ns).sort();
  // Rounding can make a lone flow a little faster than its ideal.
  const slowdowns = Float64Array.from(completions, ({ ns, idealNs }) => Math.max(1, ns / idealNs)).sort();
  const round = (value: number | undefined, digits: number) =>
    completions.length > 0 ? Number(value?.toFixed(digits)) : null;
  const meanOf = (values: Float64Array) => values.reduce((sum, value) => sum + value, 0) / values.length;
  const { pausesSent, peakQueueBytes, linkTransmissions, deliveredBytes: _, ...others } = counters;
  return {
    flows: flows.length,
    completed: completions.length,
    meanFctNs: round(meanOf(times), 0),
    maxFctNs: round(times.at(-1), 0),
    pauses: pausesSent,
    peakQueueBytes,
    linkTransmissions,
    mode,
    minFctNs: round(times[0], 0),
    medianFctNs: round(nearestRank(times, 50), 0),
    meanSlowdown: round(meanOf(slowdowns), 2),
    p99Slowdown: round(nearestRank(slowdowns, 99), 2),
    ...others,
    deadlock: deadlock?.switches ?? null,
  };
}

/** Returns a row for each figure and a column for each outcome. The first row names the modes. */
export function tableOf(outcomes: readonly Outcome[]): string[][] {
  const summaries = outcomes.map(summarise);
  type Figure = Exclude<keyof (typeof summaries)[number], "mode" | "deadlock">;
  const row = (label: string, figure: Figure, format = formatCount) => [
    label,
    ...summaries.map((summary) => (summary[figure] === null ? "-" : format(summary[figure]))),
  ];
  const times = (value: number) => `${value.toFixed(2)}x`;
  const losses = (["naksReceived", "receiveErrors", "receiveDiscards", "retriesExceeded"] as const).filter(
    (name) => summaries.some((summary) => summary[name] > 0),
  );
  const placeOf = ({ deepestQueue: queue }: Outcome) =>
    queue ? `switch ${queue.node} to ${nameOf({ node: queue.peer, isSwitch: queue.peerIsSwitch })}` : "-";
  return [
    ["SIMULATED", ...outcomes.map(({ mode }) => modes[mode].title)],
    [
      "flows completed",
      ...summaries.map(({ completed, flows }) => `${formatCount(completed)} of ${formatCount(flows)}`),
    ],
    row("completion time, mean", "meanFctNs", formatNs),
    row("completion time, median", "medianFctNs", formatNs),
    row("completion time, shortest", "minFctNs", formatNs),
    row("completion time, longest", "maxFctNs", formatNs),
    row("slowdown, mean", "meanSlowdown", times),
    row("slowdown, p99", "p99Slowdown", times),
    row("pausesSent", "pauses"),
    row("ecnMarks", "ecnMarks"),
    row("retransmits", "retransmits"),
    ...losses.map((name) => row(name, name)),
    row("deepest queue", "peakQueueBytes", formatBytes),
    ["where", ...outcomes.map(placeOf)],
  ];
}

const causes: Record<Unfinished["cause"], string> = {
  retries: `gave up after ${maxRetries} retries`,
  deadlock: "is stuck behind the deadlock",
  "stop time": "had not finished at SIMULATOR_STOP_TIME",
  "late start": "would start only after SIMULATOR_STOP_TIME",
};

/** Returns a sentence for each thing that went wrong. */
export function problemsOf({ mode, flows, unfinished, deadlock }: Outcome): string[] {
  if (unfinished.length === 0) return [];
  const lines = [`With ${modes[mode].title}, ${plural(unfinished.length, "flow")} did not finish.`];
  if (deadlock) {
    const loop = [...deadlock.switches, deadlock.switches[0]].join(" -> ");
    lines.push(
      `There is a PFC deadlock at priority ${deadlock.priority}. Each of these switches waits for the next: ${loop}.`,
    );
  }
  for (const { flow, cause, ackedBytes } of unfinished.slice(0, listedFlows)) {
    const { source, destination, bytes } = flows[flow] as FlowSpec;
    const progress = `${formatCount(ackedBytes)} of ${formatCount(bytes)} bytes`;
    lines.push(
      `Flow ${flow}, from host ${source} to host ${destination}, ${causes[cause]}, with ${progress} acknowledged.`,
    );
  }
  if (unfinished.length > listedFlows) lines.push(`Only the first ${listedFlows} are listed.`);
  return lines;
}
