export type Target = { atMost: number } | { atLeast: number };

/** One line of the table. Each list has a figure for each round, and the rounds of the two took turns. */
export interface Row {
  what: string;
  unit: string;
  ours: number[];
  against?: { name: string; values: number[] };
  /** The target applies to the ratio if there is one, and otherwise to our own figure. */
  target?: Target;
}

export interface Spread {
  median: number;
  lowest: number;
  highest: number;
}

export interface Summary extends Pick<Row, "what" | "unit" | "target"> {
  ours: Spread;
  against?: Spread & { name: string };
  /** The ratio is taken within each round, so that a slow period of the machine affects both sides. */
  ratio?: Spread;
  met?: boolean;
}

/** Interpolates between the two nearest values. */
export function percentile(values: readonly number[], percent: number): number {
  const sorted = values.toSorted((a, b) => a - b);
  const rank = ((sorted.length - 1) * percent) / 100;
  const [below = Number.NaN, above = below] = sorted.slice(Math.floor(rank));
  return below + (above - below) * (rank % 1);
}

function spreadOf(values: number[]): Spread {
  return { median: percentile(values, 50), lowest: Math.min(...values), highest: Math.max(...values) };
}

export function summarise({ what, unit, ours, against, target }: Row): Summary {
  const summary: Summary = { what, unit, ours: spreadOf(ours) };
  if (against) {
    summary.against = { name: against.name, ...spreadOf(against.values) };
    summary.ratio = spreadOf(against.values.map((theirs, round) => (ours[round] as number) / theirs));
  }
  if (!target) return summary;
  const { median } = summary.ratio ?? summary.ours;
  return { ...summary, target, met: "atMost" in target ? median <= target.atMost : median >= target.atLeast };
}

const figure = (value: number) => value.toLocaleString("en-US", { maximumSignificantDigits: 3 });

function formatSpread({ median, lowest, highest }: Spread, unit = ""): string {
  return `${figure(median)}${unit} (${figure(lowest)} to ${figure(highest)})`;
}

/** The table is Markdown, so that it can be pasted into a report. */
export const tableHead = "| what | rdma-chat | against | ratio | target |\n| --- | --- | --- | --- | --- |";

export function formatRow({ what, unit, ours, against, ratio, target, met }: Summary): string {
  const goal = target && ("atMost" in target ? `at most ${target.atMost}` : `at least ${target.atLeast}`);
  const cells = [
    what,
    formatSpread(ours, ` ${unit}`),
    against ? `${against.name}: ${formatSpread(against)}` : "",
    ratio ? formatSpread(ratio) : "",
    goal ? `${goal}: ${met ? "met" : "MISSED"}` : "",
  ];
  return `| ${cells.join(" | ")} |`;
}
