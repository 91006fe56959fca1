import type { PathReport, SweepReport, Untested } from "../../protocol/model/fabric.js";
import { escapeControls } from "../../text/display.js";
import { foldHostlist } from "../../text/hostlist.js";
import { plural } from "../../text/plural.js";
import { formatBytes, formatRoundTrip } from "../../text/units.js";
import { drained, paint, print, printJson } from "../shared/output.js";
import { type Cell, printTable } from "../shared/table.js";
import { foldNodes, portLabel, printAbsent } from "./nodes.js";

const shownPaths = 10;
/** This many suspects on one rail are unlikely to be separate faults. */
const switchSuspects = 4;

const time = (us: number | null) => (us === null ? null : formatRoundTrip(us));

function printPaths(paths: PathReport[], all: boolean): void {
  const shown = all ? paths : paths.slice(0, shownPaths);
  const hasRates = shown.some(({ bytesPerSecond }) => bytesPerSecond);
  const rows = shown.map((path): Cell[] => [
    `${path.from} ${portLabel({ device: path.fromDevice, port: path.fromPort })}`,
    `${path.to} ${portLabel({ device: path.toDevice, port: path.toPort })}`,
    { text: path.fault ?? "ok", style: path.fault ? "red" : "green" },
    time(path.medianUs),
    time(path.p99Us),
    ...(hasRates ? [path.bytesPerSecond && `${formatBytes(path.bytesPerSecond)}/s`] : []),
    path.ok ? `${time(path.fromDelayUs)} / ${time(path.toDelayUs)}` : null,
  ]);
  print("");
  printTable(["FROM", "TO", "RESULT", "MEDIAN", "P99", ...(hasRates ? ["RATE"] : []), "HOST DELAYS"], rows);
  if (shown.length < paths.length)
    print(`These are the worst ${shown.length} of ${plural(paths.length, "path")}. --all lists them all.`);
  const error = paths.find((path) => path.error)?.error;
  if (error) print(escapeControls(`The first failure: ${error}`));
}

function printSuspects({ suspects, tested, failed }: SweepReport): void {
  if (suspects.length === 0) {
    if (tested > 0) print(paint(failed > 0 ? "yellow" : "green", "No port is suspected."));
    return;
  }
  for (const suspect of foldNodes(suspects, ({ device, port, reason }) => [device, port, reason]))
    print(
      `${paint("red", escapeControls(`Suspect ${suspect.hosts} ${portLabel(suspect)}:`))} ${escapeControls(suspect.reason)}.`,
    );
  for (const rail of new Set(suspects.map((suspect) => suspect.rail))) {
    const { length } = suspects.filter((suspect) => suspect.rail === rail);
    if (length >= switchSuspects)
      print(`${length} suspects are on one rail, so look for a switch that they share.`);
  }
}

function describeCoverage(
  { nodes, rails, rounds, pairs, tested, sampled, ending, untested, absent }: SweepReport,
  local: boolean,
): string {
  const early = {
    complete: "",
    stopped: "The sweep was stopped early. ",
    timeout: "The sweep ran out of time. ",
  }[ending];
  if (tested === 0) {
    const bare = rails === 0 && untested.length === 0 && absent.length === 0;
    const why = local ? " This node has no active RDMA port." : " No node has an active RDMA port.";
    return `${early}No path could be tested over RDMA.${bare ? why : ""}`;
  }
  const share =
    tested === pairs
      ? `all ${plural(pairs, "path")}`
      : `${tested.toLocaleString("en-US")} of the ${plural(pairs, "path")}`;
  const where = local
    ? `from this node to ${plural(nodes - 1, "other")}`
    : `between ${plural(nodes, "node")}`;
  const sample = sampled
    ? " That is a sample that covers every port, and more paths of each suspect. A single bad pair may have been missed."
    : "";
  return `${early}It tested ${share} ${where}, on ${plural(rails, "rail")}, in ${plural(rounds, "round")}.${sample}`;
}

/** Nodes that share a reason are listed together, with all of the ports that it applies to. */
function printUntested(untested: Untested[]): void {
  for (const { hosts, reason } of foldNodes(untested, (port) => port.reason)) {
    const devices = foldHostlist(untested.flatMap((port) => (port.reason === reason ? port.device : [])));
    print(paint("yellow", escapeControls(`Not tested: ${hosts} ${devices}. ${reason}`)));
  }
}

export function printReport(report: SweepReport, paths: PathReport[], { all = false, local = false }): void {
  printSuspects(report);
  print(describeCoverage(report, local));
  if (report.busy.length > 0)
    print(
      `The processors of ${foldHostlist(report.busy)} were busy, which can hide a slow or lossy port there.`,
    );
  printAbsent(report.absent, false);
  printUntested(report.untested);
  if (paths.length > 0) printPaths(paths, all);
}

export async function printJsonReport(
  report: SweepReport,
  paths: PathReport[],
  repeated: boolean,
): Promise<void> {
  const { suspects, untested, absent, ...summary } = report;
  for (const path of paths) {
    printJson({ type: "path", ...path });
    await drained();
  }
  for (const suspect of suspects) printJson({ type: "suspect", ...suspect });
  for (const port of untested) printJson({ type: "untested", ...port });
  printAbsent(absent, true);
  printJson({ type: "summary", ...summary, repeated });
}
