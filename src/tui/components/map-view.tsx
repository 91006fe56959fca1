import { Box } from "ink";
import type { ReactNode } from "react";
import { fieldLabel } from "../../protocol/model/port-fields.js";
import { escapeControls } from "../../text/display.js";
import { useAppState } from "../hooks/use-model.js";
import {
  type FabricMap,
  type Health,
  type MapCell,
  type MapNode,
  type MapView,
  selectionOf,
  shapeOf,
} from "../state/fabric-map.js";
import type { Area } from "../state/layout.js";
import { formatCount } from "../text/format.js";
import { type Span, span, type Tone } from "../text/spans.js";
import { Divider, Line, Lines } from "./line.js";

/** Each health has its own mark, so that the map can be read without colour. */
const looks: Record<Health, { mark: string; tone: Tone; means: string }> = {
  good: { mark: ".", tone: "good", means: "healthy" },
  down: { mark: "X", tone: "error", means: "down or missing" },
  errors: { mark: "!", tone: "error", means: "errors rising" },
  differs: { mark: "~", tone: "warn", means: "differs" },
  silent: { mark: "?", tone: "warn", means: "no answer" },
  none: { mark: " ", tone: "plain", means: "" },
};

const legend = Object.values(looks).flatMap(({ mark, tone, means }) =>
  means ? [span(` ${mark}`, tone), span(` ${means} `, "muted")] : [],
);

const line = (text: string, tone?: Tone) => [span(` ${escapeControls(text)}`, tone)];

/** Shows every node's ports by rail, or all that is known about the selected one. */
export function MapPane({ view, area }: { view: MapView; area: Area }): ReactNode {
  const { map } = useAppState();
  if (!map) return <Line spans={line("Asking every node for its ports…", "muted")} />;
  if (map.error) return <Line spans={line(map.error, "error")} />;
  const { row, rail } = selectionOf(map, view);
  const node = map.nodes[row];
  const cell = node?.cells[rail];
  if (!node || !cell) return <Line spans={line("No node that answered has an active RDMA port.", "muted")} />;

  const device = cell.port ?? cell.drifts[0];
  const label = escapeControls(
    `${node.name} · rail ${rail}${device ? ` · ${device.device} port ${device.port}` : ""}`,
  );
  const divider = <Divider label={label} width={area.width} />;
  if (view.details || area.height < 6) {
    return (
      <>
        {divider}
        <Lines lines={[...findingsOf(node, cell), ...factsOf(cell)].slice(0, area.height - 1)} />
      </>
    );
  }
  return (
    <>
      <Box flexDirection="column" height={area.height - 4}>
        {gridOf(map, area, row, rail).map((spans, index) => (
          <Line key={index} spans={spans} width={area.width} />
        ))}
      </Box>
      <Line spans={legend} />
      {divider}
      <Lines lines={findingsOf(node, cell).slice(0, 2)} />
    </>
  );
}

function gridOf(map: FabricMap, area: Area, chosenRow: number, chosenRail: number): Span[][] {
  const { columns, rows, nameWidth } = shapeOf(map, area);
  const first = chosenRow - (chosenRow % (columns * rows));
  const spansOf = (at: number): Span[] => {
    const node = map.nodes[at];
    if (!node) return [];
    // Names differ at their ends.
    const name =
      node.name.length > nameWidth ? `…${node.name.slice(node.name.length - nameWidth + 1)}` : node.name;
    const cells = node.cells.map(({ health }, rail) =>
      span(looks[health].mark, at === chosenRow && rail === chosenRail ? "selected" : looks[health].tone),
    );
    return [span(`${at === chosenRow ? ">" : " "}${name.padEnd(nameWidth)} `), ...cells, span(" ")];
  };
  const digits = Array.from({ length: map.rails }, (_, rail) => rail % 10).join("");
  const heading = [
    span(` ${"rail".slice(0, nameWidth).padEnd(nameWidth)} ${digits} `.repeat(columns), "muted"),
  ];
  const rowOf = (row: number) =>
    Array.from({ length: columns }, (_, column) => spansOf(first + column * rows + row));
  return [heading, ...Array.from({ length: rows }, (_, row) => rowOf(row).flat())];
}

/** What is wrong with the port, worst first, and then its state. */
function findingsOf({ absence }: MapNode, { port, drifts, counters }: MapCell): Span[][] {
  if (absence) return [line(absence, "warn")];
  if (!port && drifts.length === 0) return [line("This node has no port on this rail.", "muted")];
  const rising = counters.filter(({ perSecond }) => perSecond);
  return [
    ...drifts.map(({ field, value, usual }) =>
      line(`${fieldLabel(field)} is ${value}, and ${usual} is usual`, "warn"),
    ),
    ...rising.map(({ label, perSecond, meaning }) => line(`${label} +${perSecond}/s: ${meaning}`, "error")),
    ...(port
      ? [line([port.state, port.physicalState, port.linkLayer, port.rate].filter(Boolean).join(" · "))]
      : []),
  ];
}

function factsOf({ port, counters }: MapCell): Span[][] {
  if (!port) return [];
  const facts: [string, string | number | null][] = [
    ["model", port.model],
    ["firmware", port.firmware],
    ["interface", [port.netdev, port.address].filter(Boolean).join(" ")],
    ["MTU", port.mtu],
    ["PCIe", [port.pci, port.pcieSpeed, port.pcieWidth && `x${port.pcieWidth}`].filter(Boolean).join(" ")],
    ["GIDs", port.gids],
    ...counters.map(({ label, value }): [string, string] => [label, formatCount(value)]),
  ];
  const known = facts.filter(([, value]) => value);
  const width = Math.max(...known.map(([name]) => name.length));
  return known.map(([name, value]) => [...line(name.padEnd(width), "muted"), ...line(` ${value}`)]);
}
