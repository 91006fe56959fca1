import type { Peer } from "../../protocol/api/results.js";
import { escapeControls } from "../../text/display.js";
import { type LinkHistory, linkKey, matchingPeers, peerName, samplesKept } from "../state/fabric.js";
import type { State } from "../state/state.js";
import { clockOf, formatCount, formatRtt, shortDayOf, sparkline } from "../text/figures.js";
import { widthOf } from "../text/graphemes.js";
import { type Span, span, type Tone } from "../text/spans.js";
import { wrap } from "../text/wrap.js";
import { counterSummary } from "./counters.js";
import type { Area } from "./layout.js";
import { nodeLabel, stateMark, transportOf } from "./panes.js";
import { type Cell, filled, type Row, textRow, windowStart } from "./row.js";

interface Column {
  title: string;
  width: number;
  right?: boolean;
  /** The lowest stay longest as the window narrows. */
  rank: number;
  show(peer: Peer, link: LinkHistory | undefined): Span;
}

const rate = (bytes?: number | null) => span(typeof bytes === "number" ? `${formatCount(bytes)}B` : "");
const queued = ({ queued }: Peer) => span(formatCount(queued), queued > 0 ? "warn" : "muted");

function columnsFor(width: number, nameWidth: number): Column[] {
  const samples = width < 120 ? 12 : samplesKept;
  const history = (_: Peer, link?: LinkHistory) =>
    span(sparkline(link?.rttsUs.slice(-samples) ?? []), "accent");
  const all: Column[] = [
    { title: "QUEUED", width: 6, right: true, rank: 2, show: queued },
    { title: "LINK", width: 4, rank: 0, show: transportOf },
    { title: "DEVICE", width: 8, rank: 4, show: ({ device }) => span(escapeControls(device ?? "")) },
    { title: "RTT", width: 5, right: true, rank: 1, show: ({ rttUs }) => span(formatRtt(rttUs)) },
    { title: "", width: samples, rank: 3, show: history },
    { title: "OUT/s", width: 6, right: true, rank: 5, show: (_, link) => rate(link?.sentRate) },
    { title: "IN/s", width: 6, right: true, rank: 5, show: (_, link) => rate(link?.receivedRate) },
    {
      title: " ADDRESS",
      width: 23,
      rank: 6,
      show: ({ address }) => span(` ${escapeControls(address ?? "")}`, "muted"),
    },
  ];
  const needed = (rank: number) =>
    all.reduce((sum, column) => sum + (column.rank <= rank ? column.width + 1 : 0), 0);
  return all.filter(({ rank }) => nameWidth + needed(rank) <= width);
}

function linkRow(peer: Peer, link: LinkHistory | undefined, columns: Column[], name: Cell): Row {
  const up = peer.state === "up";
  // A link that is down has no figures, so its row has room for the reason.
  const figures = (up ? columns : columns.filter(({ title }) => title === "QUEUED")).map(
    ({ width, right, show }): Cell => ({ spans: [show(peer, link)], width, right }),
  );
  const reason = escapeControls(
    up ? (peer.warning ?? peer.error ?? "") : [peer.state, peer.error].filter(Boolean).join(": "),
  );
  const note = { spans: [span(reason, peer.state === "down" ? "error" : "warn")] };
  return { kind: "cells", cells: [name, ...figures, ...(reason ? [note] : [])] };
}

function paragraph(text: string | null, tone: Tone, width: number): Row[] {
  return text
    ? [...wrap(escapeControls(text), Math.max(1, width - 2))].map((row) => textRow(span(` ${row}`, tone)))
    : [];
}

function details(peer: Peer, width: number): Row[] {
  const { state, address, since, version, error, warning } = peer;
  const facts = [
    address,
    since && `up since ${shortDayOf(since)} ${clockOf(since)}`,
    version && `release ${version}`,
  ];
  return [
    { kind: "rule", label: escapeControls(peerName(peer)), tone: "muted" },
    ...paragraph(error, state === "up" ? "warn" : "error", width),
    ...paragraph(warning, "warn", width),
    ...paragraph(facts.filter(Boolean).join(" · "), "muted", width),
  ];
}

function portRows(state: State, width: number, most: number): Row[] {
  const rows = counterSummary(state, width);
  if (rows.length === 0 || most < 2) return [];
  const label = rows.length < most ? "ports" : "ports · /counters has more";
  return [{ kind: "rule", label, tone: "muted" }, ...rows.slice(0, most - 1)];
}

export function fabricRows(
  state: State,
  { row, filter }: { row: number; filter: string },
  area: Area,
): Row[] {
  const { width, height } = area;
  const peers = matchingPeers(state.peers, filter);
  const chosen = Math.min(row, peers.length - 1);
  const peer = peers[chosen];
  const warnings = state.warnings.flatMap((text) => paragraph(text, "warn", width)).slice(0, height >> 2);
  const ports = portRows(state, width, height < 12 ? 0 : Math.floor(height / 3));
  // The table keeps its height whichever link is chosen.
  const aboutHeight = height < 6 ? 0 : Math.min(5, height >> 1);
  const tableHeight = Math.max(1, height - warnings.length - ports.length - aboutHeight - 1);
  if (!peer) {
    const why = filter ? "No link matches." : "No peers. Start rdma-chatd with --peer or --discover.";
    return [...filled([...warnings, ...paragraph(why, "muted", width)], height - ports.length), ...ports];
  }

  const longest = peers.reduce((most, other) => Math.max(most, widthOf(peerName(other))), 6);
  const nameWidth = Math.min(longest + 3, Math.max(10, Math.floor(width / 3)));
  const columns = columnsFor(width, nameWidth);
  const start = windowStart(chosen, peers.length, tableHeight);
  const titles = columns.map(({ title, width, right }) => ({ spans: [span(title, "muted")], width, right }));
  const place =
    peers.length > tableHeight
      ? [{ spans: [span(`${chosen + 1}/${peers.length} `, "muted")], right: true }]
      : [];
  const table = peers.slice(start, start + tableHeight).map((other) => {
    const name = span(nodeLabel(other, nameWidth - 3), other === peer ? "selected" : "plain");
    const cell = { spans: [span(" "), stateMark(other), span(" "), name], width: nameWidth };
    return linkRow(other, state.links.get(linkKey(other)), columns, cell);
  });
  return [
    ...warnings,
    { kind: "cells", cells: [{ spans: [span("   NODE", "muted")], width: nameWidth }, ...titles, ...place] },
    ...filled(table, tableHeight),
    ...filled(details(peer, width), aboutHeight),
    ...ports,
  ];
}
