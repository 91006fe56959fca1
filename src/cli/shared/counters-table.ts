import type { Counter, PortSample } from "../../fabric/inventory/counters.js";
import { portName } from "../../fabric/inventory/ports.js";
import { formatBytes } from "../../text/units.js";
import { type Cell, printTable } from "./table.js";

/** A column of figures for one port. */
export interface Column {
  title: string;
  sample: PortSample;
  /** If set, the values are increases over this many seconds, and are shown as rates. */
  seconds?: number;
}

export function portTitle(sample: PortSample): string {
  const notes = [sample.netdev, sample.state !== "active" && sample.state].filter(Boolean).join(", ");
  return `${portName(sample)}${notes && ` (${notes})`}`;
}

function counterCell({ value, unit, trouble }: Counter, seconds: number | undefined): Cell {
  if (value === null) return { text: "n/a", style: "dim" };
  const amount = value / (seconds ?? 1);
  const figure =
    unit === "bytes"
      ? formatBytes(amount)
      : String(amount < 10 ? Number(amount.toPrecision(2)) : Math.round(amount));
  return {
    text: seconds === undefined ? figure : `${figure}/s`,
    style: trouble && value > 0 ? "yellow" : undefined,
  };
}

/** Prints a row for each counter. With `driver`, the driver's own counters follow. */
export function printCounters(
  columns: Column[],
  { driver = false, only = (_: Counter): boolean => true } = {},
): void {
  const rows = (columns[0]?.sample.counters ?? []).flatMap(({ label }, row) => {
    const counters = columns.flatMap(({ sample }) => sample.counters[row] ?? []);
    return counters.some(only)
      ? [[label, ...counters.map((counter, column) => counterCell(counter, columns[column]?.seconds))]]
      : [];
  });
  const names = driver ? new Set(columns.flatMap(({ sample }) => [...sample.raw.keys()])) : [];
  for (const name of names) {
    const cells = columns.map(({ sample, seconds }) => {
      const value = sample.raw.get(name);
      return counterCell(
        {
          name,
          label: name,
          unit: "events",
          trouble: false,
          value: value === undefined ? null : Number(value),
        },
        seconds,
      );
    });
    rows.push([name, ...cells]);
  }
  printTable(["", ...columns.map(({ title }) => title)], rows);
}
