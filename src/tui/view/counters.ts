import { escapeControls } from "../../text/display.js";

import type { Port } from "../state/fabric.js";
import type { State } from "../state/state.js";
import { formatCount } from "../text/figures.js";
import { type Span, span, spansWidth } from "../text/spans.js";
import { blankRow, type Row, textRow } from "./row.js";

type Counter = Port["counters"][number];

const noPort = textRow(span(" This node has no RDMA port. `rdma-chat doctor` says why.", "muted"));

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

function toneOf({ trouble, value, rate }: Counter) {
  if (!trouble || !value) return value ? "plain" : "muted";
  return rate ? "error" : "warn";
}

function brief(counter: Counter): Span[] {
  const { label, trouble, value, rate } = counter;
  const rise = rate === null ? "" : `${amount(counter, rate)}/s`;
  const figure = trouble ? `${amount(counter, value ?? 0)}${rate ? ` +${rise}` : ""}` : rise || "…";
  return [span(`  ${label} `, "muted"), span(figure, toneOf(counter))];
}

/** For the fabric view: rates of traffic, retransmits, and any other trouble that the port has had. */
export function counterSummary({ ports }: State, width: number): Row[] {
  if (!ports) return [];
  if (ports.ports.length === 0) return [noPort];
  return ports.ports.flatMap((port) => {
    const known = port.counters.filter(({ value }) => value !== null);
    const shown = known.filter(({ name, trouble, value }) => !trouble || value || name === "retransmits");
    const quiet = known.length - shown.length;
    const note = known.length === 0 ? "no counters" : `${quiet} more at 0: /counters`;
    const items = [
      ...shown.map(brief),
      ...(quiet > 0 || known.length === 0 ? [[span(`  ${note}`, "muted")]] : []),
    ];
    const lines = [portName(port)];
    for (const item of items) {
      const line = lines.at(-1) ?? [];
      if (spansWidth([...line, ...item]) <= width) line.push(...item);
      else lines.push([span(" "), ...item]);
    }
    return lines.map((line) => textRow(...line));
  });
}

function counterRow(counter: Counter, width: number): Row {
  const { label, value, rate, unit } = counter;
  const tone = toneOf(counter);
  const total = unit === "bytes" || width < 60 ? amount(counter, value ?? 0) : value?.toLocaleString("en-US");
  return {
    kind: "cells",
    cells: [
      { spans: [span(`   ${label}`, value === null ? "muted" : "plain")], width: Math.min(36, width - 26) },
      {
        spans: [span(value === null ? "not available" : (total ?? ""), tone)],
        width: width < 60 ? 13 : 19,
        right: true,
      },
      { spans: [span(rate ? `+${amount(counter, rate)}/s` : "", tone)], width: 11, right: true },
    ],
  };
}

export function counterRows({ ports }: State, width: number): Row[] {
  if (!ports) return [];
  if (ports.ports.length === 0) return [noPort];
  return ports.ports.flatMap((port) => [
    textRow(...portName(port)),
    ...port.counters.map((counter) => counterRow(counter, Math.max(30, width))),
    blankRow,
  ]);
}
