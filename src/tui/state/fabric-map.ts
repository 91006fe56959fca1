// The map of nodes by rails: what each cell shows, where it is, and how the selection moves.
import type { Result } from "../../protocol/api/methods.js";
import type { ClusterCounter, ClusterPort, Drift } from "../../protocol/model/fabric.js";
import { compareNaturally } from "../../text/natural-order.js";
import type { Area } from "./layout.js";

export type Health = "down" | "errors" | "differs" | "good" | "none" | "silent";

export interface MapCell {
  health: Health;
  /** Null if the node has no port on this rail. */
  port: ClusterPort | null;
  drifts: Drift[];
  counters: ClusterCounter[];
}

export interface MapNode {
  name: string;
  /** Why the node gave no answer. */
  absence: string | null;
  cells: MapCell[];
}

export interface FabricMap {
  rails: number;
  nodes: MapNode[];
  /** Why the daemon could not draw up the map. */
  error?: string;
}

/** Until the user moves, `node` is null and the first cell in trouble is selected. */
export interface MapView {
  name: "map";
  node: string | null;
  rail: number;
  details: boolean;
}

export const openMap: MapView = { name: "map", node: null, rail: 0, details: false };

/** This many fit on the first page of a small window. With more, the nodes in trouble go first. */
const onePage = 64;
/** These rise whenever a port is busy, and are no fault. */
const congestion = /^(sendWaits|ecnMarks|congestionNotices|pauses|rnr)/;
/** The heading, the legend, a divider and two rows about the selected cell. */
const otherRows = 5;

const isTroubled = ({ health }: MapCell) => health !== "good" && health !== "none";

function healthOf({ port, drifts, counters }: MapCell): Health {
  if (drifts.some(({ field }) => field === "adapter" || field === "state")) return "down";
  if (counters.some(({ name, perSecond }) => perSecond && !congestion.test(name))) return "errors";
  return drifts.length > 0 ? "differs" : port ? "good" : "none";
}

export function buildMap(survey: Result<"fabric.ports">, counters: ClusterCounter[]): FabricMap {
  const rails = survey.ports.reduce((most, { rail }) => Math.max(most, (rail ?? -1) + 1), 0);
  const newNode = (name: string, absence: string | null): [string, MapNode] => {
    const newCell = (): MapCell => ({ health: "silent", port: null, drifts: [], counters: [] });
    return [name, { name, absence, cells: Array.from({ length: rails }, newCell) }];
  };
  const nodes = new Map([
    ...survey.nodes.map((node) => newNode(node, null)),
    ...survey.absent.map(({ node, reason }) => newNode(node, reason)),
  ]);
  for (const port of survey.ports) {
    const cell = nodes.get(port.node)?.cells[port.rail ?? -1];
    if (cell) cell.port = port;
  }
  for (const drift of survey.drifts) nodes.get(drift.node)?.cells[drift.rail ?? -1]?.drifts.push(drift);
  for (const counter of counters) {
    const isIts = ({ port }: MapCell) => port?.device === counter.device && port.port === counter.port;
    nodes.get(counter.node)?.cells.find(isIts)?.counters.push(counter);
  }
  for (const { absence, cells } of nodes.values())
    if (!absence) for (const cell of cells) cell.health = healthOf(cell);
  const rankOf = ({ cells }: MapNode) => Number(nodes.size <= onePage || !cells.some(isTroubled));
  return {
    rails,
    nodes: [...nodes.values()].sort((a, b) => rankOf(a) - rankOf(b) || compareNaturally(a.name, b.name)),
  };
}

export function selectionOf({ nodes, rails }: FabricMap, view: MapView): { row: number; rail: number } {
  const chosen = nodes.findIndex(({ name }) => name === view.node);
  if (chosen >= 0) return { row: chosen, rail: Math.min(view.rail, rails - 1) };
  const row = Math.max(
    0,
    nodes.findIndex(({ cells }) => cells.some(isTroubled)),
  );
  return { row, rail: Math.max(0, nodes[row]?.cells.findIndex(isTroubled) ?? 0) };
}

/** The nodes run down each column. A node takes a mark, its name, a space, its cells and a gap. */
export function shapeOf({ nodes, rails }: FabricMap, { width, height }: Area) {
  const maxRows = Math.max(1, height - otherRows);
  const longest = nodes.reduce((most, { name }) => Math.max(most, name.length), 1);
  const fitting = Math.max(1, Math.floor(width / (Math.min(longest, 6) + rails + 3)));
  const columns = Math.max(1, Math.min(fitting, Math.ceil(nodes.length / maxRows)));
  const nameWidth = Math.max(1, Math.min(longest, Math.floor(width / columns) - rails - 3));
  return { columns, rows: Math.min(maxRows, Math.ceil(nodes.length / columns)), nameWidth };
}

/** Moving past a node's last rail goes on to the node in the next column. */
export function moveInMap(map: FabricMap, view: MapView, area: Area, rows: number, rails: number): MapView {
  const from = selectionOf(map, view);
  const columns = Math.floor((from.rail + rails) / Math.max(1, map.rails));
  const row = from.row + rows + columns * shapeOf(map, area).rows;
  if (columns !== 0 && !map.nodes[row]) return view;
  const node = map.nodes[Math.max(0, Math.min(row, map.nodes.length - 1))]?.name ?? null;
  return { ...view, node, rail: from.rail + rails - columns * map.rails };
}
