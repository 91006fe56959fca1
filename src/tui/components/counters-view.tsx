import type { ReactNode } from "react";
import { escapeControls } from "../../text/display.js";
import { useAppState } from "../hooks/use-model.js";
import type { Port, PortsSample } from "../state/fabric.js";
import type { Area } from "../state/layout.js";
import { formatCount } from "../text/format.js";
import { type Span, span, spansWidth, type Tone } from "../text/spans.js";
import { Cell, Line, TableRow } from "./line.js";
import { ScrollView } from "./scroll-view.js";

type Counter = Port["counters"][number];

const noPort = [span(" This node has no RDMA port. `rdma-chat doctor` says why.", "muted")];

/** Every counter of this node's RDMA ports. */
export function CountersView({ row, area: { width, height } }: { row: number; area: Area }): ReactNode {
  const sample = useAppState().ports;
  if (!sample) return null;
  if (sample.ports.length === 0) return <Line spans={noPort} />;
  return (
    <ScrollView row={row} height={height}>
      {sample.ports.flatMap((port) => {
        const key = `${port.device}/${port.port}`;
        return [
          <Line key={key} spans={portName(port)} />,
          ...port.counters.map((counter) => (
            <CounterRow key={`${key} ${counter.name}`} counter={counter} width={width} />
          )),
          <Line key={`after ${key}`} spans={[]} />,
        ];
      })}
    </ScrollView>
  );
}

function CounterRow({ counter, width }: { counter: Counter; width: number }) {
  const { label, value, rate, unit } = counter;
  const tone = toneOf(counter);
  const isNarrow = width < 60;
  const total = (count: number) =>
    unit === "bytes" || isNarrow ? amount(counter, count) : count.toLocaleString("en-US");
  return (
    <TableRow>
      <Cell
        width={Math.max(4, Math.min(36, width - 26))}
        spans={[span(`   ${label}`, value === null ? "muted" : "plain")]}
      />
      <Cell
        width={isNarrow ? 13 : 19}
        alignRight
        spans={[span(value === null ? "not available" : total(value), tone)]}
      />
      <Cell width={11} alignRight spans={[span(rate ? `+${amount(counter, rate)}/s` : "", tone)]} />
    </TableRow>
  );
}

/** The short form for the fabric view. It has traffic rates, retransmits, and any other sign of trouble. */
export function counterSummary(sample: PortsSample | null, width: number): Span[][] {
  if (!sample) return [];
  if (sample.ports.length === 0) return [noPort];
  return sample.ports.flatMap((port) => {
    const known = port.counters.filter(({ value }) => value !== null);
    const shown = known.filter(({ name, trouble, value }) => !trouble || value || name === "retransmits");
    const items = shown.map(shortCounter);
    if (known.length === 0) items.push([span("  no counters", "muted")]);
    if (known.length > shown.length)
      items.push([span(`  ${known.length - shown.length} more at 0: /counters`, "muted")]);
    const lines = [portName(port)];
    for (const item of items) {
      const line = lines.at(-1) ?? [];
      if (spansWidth([...line, ...item]) <= width) line.push(...item);
      else lines.push([span(" "), ...item]);
    }
    return lines;
  });
}

function shortCounter(counter: Counter): Span[] {
  const { label, trouble, value, rate } = counter;
  const rise = rate === null ? "" : `${amount(counter, rate)}/s`;
  const figure = trouble ? `${amount(counter, value ?? 0)}${rate ? ` +${rise}` : ""}` : rise || "…";
  return [span(`  ${label} `, "muted"), span(figure, toneOf(counter))];
}

function portName({ device, port, netdev, state }: Port): Span[] {
  return [
    span(` ${escapeControls(device)}/${port}`, "strong"),
    span(netdev ? ` ${escapeControls(netdev)} ` : " ", "muted"),
    span(state, state === "active" ? "good" : "error"),
  ];
}

function amount({ unit }: Counter, value: number): string {
  return unit === "bytes" ? `${formatCount(value)}B` : formatCount(Math.ceil(value));
}

function toneOf({ trouble, value, rate }: Counter): Tone {
  if (!trouble || !value) return value ? "plain" : "muted";
  return rate ? "error" : "warn";
}
