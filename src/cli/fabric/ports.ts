import { connect } from "../../client/index.js";
import type { Result } from "../../protocol/api/methods.js";
import type { ClusterPort, Drift } from "../../protocol/model/fabric.js";
import { fieldLabel } from "../../protocol/model/port-fields.js";
import { foldHostlist } from "../../text/hostlist.js";
import { plural } from "../../text/plural.js";
import { defineCommand, jsonOption } from "../shared/command.js";
import { paint, print, printJson } from "../shared/output.js";
import { type Cell, printTable } from "../shared/table.js";
import { withDaemonTimeout } from "../shared/timeouts.js";
import { foldNodes, hostsHelp, parseHosts, portLabel, printAbsent, requireAnswer } from "./nodes.js";

function printDrifts(drifts: Drift[]): void {
  const folded = foldNodes(drifts, ({ device, port, field, value, usual }) => [
    device,
    port,
    field,
    value,
    usual,
  ]);
  const rows = folded.map((drift): Cell[] => [
    drift.hosts,
    portLabel(drift),
    fieldLabel(drift.field),
    { text: String(drift.value), style: "red" },
    drift.usual,
  ]);
  printTable(["NODES", "PORT", "DIFFERS IN", "HAS", "USUAL"], rows);
}

/** One row for each sort of port that a node has, such as its eight compute rails. */
function rowsOf(ports: ClusterPort[]): Cell[][] {
  const cellsOf = ({
    state,
    rail,
    linkLayer,
    rate,
    mtu,
    firmware,
    pcieSpeed,
    pcieWidth,
  }: ClusterPort): Cell[] => {
    const isActive = state === "active";
    const pcie = [pcieSpeed, pcieWidth && `x${pcieWidth}`].filter(Boolean).join(" ");
    const facts = [isActive ? rate : null, firmware && `fw ${firmware}`, mtu ? `MTU ${mtu}` : null, pcie];
    return [
      isActive || rail !== null ? state : `${state}, unused`,
      linkLayer,
      ...facts.map((fact) => fact ?? ""),
    ];
  };
  const named = ports.map((port) => ({ node: port.device, port: port.port, cells: cellsOf(port) }));
  return foldNodes(named, ({ port, cells }) => [port, cells]).map(({ hosts, port, cells }) => [
    "",
    portLabel({ device: hosts, port }),
    ...cells,
  ]);
}

function printPorts({ nodes, ports, drifts }: Result<"fabric.ports">): void {
  const byNode = new Map(nodes.map((node): [string, ClusterPort[]] => [node, []]));
  for (const port of ports) byNode.get(port.node)?.push(port);
  const differing = new Set(drifts.map(({ node }) => node));
  const described = [...byNode]
    .flatMap(([node, own]) =>
      own.length > 0 ? { node, rows: rowsOf(own), differs: differing.has(node) } : [],
    )
    .sort((a, b) => Number(b.differs) - Number(a.differs));
  // A hostlist can be longer than a line, so it is a heading and not a column.
  for (const { hosts, differs, rows } of foldNodes(described, ({ rows, differs }) => [rows, differs])) {
    print(`\n${paint(differs ? "yellow" : "green", hosts)}`);
    printTable(null, rows);
  }
  const bare = [...byNode].flatMap(([node, own]) => (own.length === 0 ? node : []));
  if (bare.length > 0) print(`\nThere is no RDMA port on ${foldHostlist(bare)}.`);
}

export default defineCommand({
  operands: "[HOSTS...]",
  details: `${hostsHelp} Each port is compared with those of the same model in the same position on similar nodes. It exits 1 if something differs.`,
  options: { json: jsonOption },
  examples: [
    "rdma-chat fabric ports",
    "rdma-chat fabric ports 'gpu[01-16]'",
    `rdma-chat fabric ports --json | jq 'select(.type == "drift")'`,
  ],
  async run({ operands, options: { json }, daemon }) {
    const nodes = parseHosts(operands);
    const client = await connect(daemon);
    const survey = await withDaemonTimeout(client.call("fabric.ports", { nodes }), 150_000);
    const { ports, drifts, absent } = survey;
    requireAnswer(survey, json);
    if (json) {
      for (const drift of drifts) printJson({ type: "drift", ...drift });
      printAbsent(absent, json);
      for (const port of ports) printJson({ type: "port", ...port });
    } else {
      if (drifts.length > 0) printDrifts(drifts);
      else
        print(
          `Nothing differs among ${plural(ports.length, "port")} on ${plural(survey.nodes.length, "node")}.`,
        );
      printAbsent(absent, json);
      printPorts(survey);
    }
    return drifts.length > 0 ? 1 : 0;
  },
});
