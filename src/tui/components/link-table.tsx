import type { ReactNode } from "react";
import type { Peer } from "../../protocol/api/results.js";
import { escapeControls } from "../../text/display.js";
import { useAppState } from "../hooks/use-model.js";
import { type LinkHistory, linkKey, maxSamples, peerName } from "../state/fabric.js";
import { type Area, firstVisibleRow } from "../state/layout.js";
import { formatCount, formatRtt, sparkline } from "../text/format.js";
import { widthOf } from "../text/graphemes.js";
import { type Span, span } from "../text/spans.js";
import { linkStateMark, nodeLabel, transportLabel } from "./labels.js";
import { Cell, TableRow } from "./line.js";

interface Column {
  title: string;
  width: number;
  alignRight?: boolean;
  /** As the window narrows, the columns with the highest rank go first. */
  rank: number;
  show(peer: Peer, link: LinkHistory | undefined): Span;
}

/** The fabric view's table, with a row for each link. */
export function LinkTable({
  peers,
  chosen,
  area,
}: {
  peers: readonly Peer[];
  chosen: number;
  area: Area;
}): ReactNode {
  const { links } = useAppState();
  const longestName = peers.reduce((most, peer) => Math.max(most, widthOf(peerName(peer))), 6);
  const nameWidth = Math.min(longestName + 3, Math.max(10, Math.floor(area.width / 3)));
  const columns = columnsFor(area.width, nameWidth);
  const height = Math.max(1, area.height - 1);
  const first = firstVisibleRow(chosen, peers.length, height);
  return (
    <>
      {area.height > 1 && (
        <TableRow>
          <Cell width={nameWidth} spans={[span("   NODE", "muted")]} />
          {columns.map(({ title, width, alignRight }) => (
            <Cell key={title} width={width} alignRight={alignRight} spans={[span(title, "muted")]} />
          ))}
          {peers.length > height && (
            <Cell alignRight spans={[span(`${chosen + 1}/${peers.length} `, "muted")]} />
          )}
        </TableRow>
      )}
      {peers.slice(first, first + height).map((peer) => {
        const name = span(nodeLabel(peer, nameWidth - 3), peer === peers[chosen] ? "selected" : "plain");
        return (
          <TableRow key={linkKey(peer)}>
            <Cell width={nameWidth} spans={[span(" "), linkStateMark(peer), span(" "), name]} />
            <LinkCells peer={peer} link={links.get(linkKey(peer))} columns={columns} />
          </TableRow>
        );
      })}
    </>
  );
}

function LinkCells({
  peer,
  link,
  columns,
}: {
  peer: Peer;
  link: LinkHistory | undefined;
  columns: Column[];
}) {
  const isUp = peer.state === "up";
  // A link that is down has no figures, so its row has room for the reason.
  const shown = isUp ? columns : columns.filter(({ title }) => title === "QUEUED");
  const reason = isUp ? (peer.warning ?? peer.error) : [peer.state, peer.error].filter(Boolean).join(": ");
  return (
    <>
      {shown.map(({ title, width, alignRight, show }) => (
        <Cell key={title} width={width} alignRight={alignRight} spans={[show(peer, link)]} />
      ))}
      {reason && <Cell spans={[span(escapeControls(reason), peer.state === "down" ? "error" : "warn")]} />}
    </>
  );
}

const byteRate = (bytes?: number | null) => span(typeof bytes === "number" ? `${formatCount(bytes)}B` : "");
const queued = ({ queued }: Peer) => span(formatCount(queued), queued > 0 ? "warn" : "muted");
const address = ({ address }: Peer) => span(` ${escapeControls(address ?? "")}`, "muted");

function columnsFor(width: number, nameWidth: number): Column[] {
  const samples = width < 120 ? 12 : maxSamples;
  const history = (_: Peer, link?: LinkHistory) =>
    span(sparkline(link?.rttsUs.slice(-samples) ?? []), "accent");
  const all: Column[] = [
    { title: "QUEUED", width: 6, alignRight: true, rank: 2, show: queued },
    { title: "LINK", width: 4, rank: 0, show: transportLabel },
    { title: "DEVICE", width: 8, rank: 4, show: ({ device }) => span(escapeControls(device ?? "")) },
    { title: "RTT", width: 5, alignRight: true, rank: 1, show: ({ rttUs }) => span(formatRtt(rttUs)) },
    { title: "", width: samples, rank: 3, show: history },
    { title: "OUT/s", width: 6, alignRight: true, rank: 5, show: (_, link) => byteRate(link?.sentRate) },
    { title: "IN/s", width: 6, alignRight: true, rank: 5, show: (_, link) => byteRate(link?.receivedRate) },
    { title: " ADDRESS", width: 23, rank: 6, show: address },
  ];
  const widthUpTo = (rank: number) =>
    all.reduce((sum, column) => sum + (column.rank <= rank ? column.width + 1 : 0), 0);
  return all.filter(({ rank }) => nameWidth + widthUpTo(rank) <= width);
}
