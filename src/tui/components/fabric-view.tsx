import { Box } from "ink";
import type { ReactNode } from "react";
import type { Peer } from "../../protocol/api/results.js";
import { escapeControls } from "../../text/display.js";
import { useAppState } from "../hooks/use-model.js";
import { matchingPeers, peerName } from "../state/fabric.js";
import type { Area } from "../state/layout.js";
import { clockOf, shortDayOf } from "../text/format.js";
import { type Span, span, type Tone } from "../text/spans.js";
import { wrap } from "../text/wrap.js";
import { counterSummary } from "./counters-view.js";
import { Divider, Lines } from "./line.js";
import { LinkTable } from "./link-table.js";

/** Shows the daemon's warnings, a table of links, the chosen link's details, and this node's port counters. */
export function FabricView({
  row,
  filter,
  area: { width, height },
}: {
  row: number;
  filter: string;
  area: Area;
}): ReactNode {
  const state = useAppState();
  const peers = matchingPeers(state.peers, filter);
  const chosen = Math.min(row, peers.length - 1);
  const peer = peers[chosen];

  const warnings = state.warnings.flatMap((text) => paragraph(text, "warn", width)).slice(0, height >> 2);
  const counters = height < 12 ? [] : counterSummary(state.ports, width);
  const portsHeight = counters.length && Math.min(counters.length + 1, Math.floor(height / 3));
  // The table keeps its height, whichever link is chosen.
  const detailsHeight = height < 6 || !peer ? 0 : Math.min(5, height >> 1);
  const tableHeight = height - warnings.length - portsHeight - detailsHeight;
  const whyEmpty = filter
    ? "No link matches."
    : "This node has no peers. Start rdma-chatd with --peer or --discover.";
  return (
    <>
      <Lines lines={warnings} />
      <Box flexDirection="column" height={tableHeight}>
        {peer ? (
          <LinkTable peers={peers} chosen={chosen} area={{ width, height: tableHeight }} />
        ) : (
          <Lines lines={paragraph(whyEmpty, "muted", width).slice(0, tableHeight)} />
        )}
      </Box>
      {peer && detailsHeight > 0 && <LinkDetails peer={peer} area={{ width, height: detailsHeight }} />}
      {portsHeight > 0 && (
        <>
          <Divider
            label={counters.length < portsHeight ? "ports" : "ports · /counters has more"}
            width={width}
          />
          <Lines lines={counters.slice(0, portsHeight - 1)} />
        </>
      )}
    </>
  );
}

function LinkDetails({ peer, area: { width, height } }: { peer: Peer; area: Area }) {
  const { state, address, since, version, error, warning } = peer;
  const facts = [
    address,
    since && `up since ${shortDayOf(since)} ${clockOf(since)}`,
    version && `release ${version}`,
  ];
  const lines = [
    ...paragraph(error, state === "up" ? "warn" : "error", width),
    ...paragraph(warning, "warn", width),
    ...paragraph(facts.filter(Boolean).join(" · "), "muted", width),
  ];
  return (
    <Box flexDirection="column" height={height}>
      <Divider label={escapeControls(peerName(peer))} width={width} />
      <Lines lines={lines.slice(0, height - 1)} />
    </Box>
  );
}

function paragraph(text: string | null, tone: Tone, width: number): Span[][] {
  if (!text) return [];
  return [...wrap(escapeControls(text), Math.max(1, width - 2))].map((line) => [span(` ${line}`, tone)]);
}
