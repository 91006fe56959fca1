// Puts what the rails found into words: the suspects with their reasons, and the paths, worst first.
import type { PathFault, PathReport, Suspect, Untested } from "../../protocol/model/fabric.js";
import { bulkWindow, probeBytes } from "../../protocol/wire/fabric.js";
import { formatRoundTrip } from "../../text/units.js";
import type { Attempt } from "./judge.js";
import type { Path, RailSweep } from "./rail-sweep.js";
import type { Pair } from "./schedule.js";

const faults: PathFault[] = ["failed", "mtu", "loss", "slow"];
const blindingDelayUs = 10_000;

function commonestFault(paths: Path[]): PathFault {
  const countOf = (fault: PathFault) => paths.filter((path) => path.fault === fault).length;
  // A lossy port sometimes fails to connect, so a tie goes to the milder fault.
  return faults.reduce((most, fault) => (countOf(fault) >= countOf(most) ? fault : most));
}

function symptomOf(fault: PathFault, paths: Path[], { baseline }: RailSweep): string {
  if (fault === "failed") return "failed";
  if (fault === "mtu") return "passed small messages and lost large ones, which points to a wrong MTU";
  if (fault === "loss") return "lost packets";
  const [{ us = 0, usualUs = 0 } = {}] = paths.flatMap(({ shown }) => baseline.slowness(shown) ?? []);
  return `${paths.length === 1 ? "was" : "were"} slow: ${formatRoundTrip(us)}, where ${formatRoundTrip(usualUs)} is usual`;
}

function reasonFor(port: number, certain: boolean, paths: Path[], sweep: RailSweep): string {
  const symptom = symptomOf(commonestFault(paths), paths, sweep);
  const tested = paths.length + sweep.tallyOf(port).good;
  const [only, second] = paths;
  if (only && !second) {
    const { node, device } = sweep.end(only.pair[only.pair[0] === port ? 1 : 0]);
    const doubt = certain ? "" : "; the fault may be at either end, or in a switch between them";
    return `its path to ${node} ${device} ${symptom}${doubt}`;
  }
  const share = paths.length === tested ? `all ${tested}` : `${paths.length} of ${tested}`;
  const doubt = certain ? "" : "; other ports or a switch would explain that too";
  return `${share} paths through this port ${symptom}${doubt}`;
}

type Finding = { suspect: Suspect; fault: PathFault };

function findingsOn(sweep: RailSweep): Finding[] {
  const { badPaths, blame, rail } = sweep;
  const byPort = new Map<number, Path[]>([...blame.keys()].map((port) => [port, []]));
  for (const path of badPaths) for (const port of path.pair) byPort.get(port)?.push(path);
  return rail.ends.flatMap(({ node, device, port, defect }, at) => {
    const paths = byPort.get(at) ?? [];
    if (!defect && paths.length === 0) return [];
    const certain = blame.get(at) ?? true;
    const reason = defect ?? reasonFor(at, certain, paths, sweep);
    const suspect = { node, device, port, reason, certain, rail: rail.number };
    return { suspect, fault: defect ? "failed" : commonestFault(paths) };
  });
}

/** Several wires do not turn slow together, so a node that is slow on most of its rails is a busy host. */
export function findBusyNodes(sweeps: RailSweep[]): string[] {
  const slowPorts = new Map<string, number>();
  for (const sweep of sweeps) {
    if (!sweep.badPaths.some(({ fault }) => fault === "slow")) continue;
    for (const { suspect, fault } of findingsOn(sweep))
      if (fault === "slow" && suspect.certain)
        slowPorts.set(suspect.node, (slowPorts.get(suspect.node) ?? 0) + 1);
  }
  const railsOf = (node: string) =>
    sweeps.filter(({ rail }) => rail.ends.some((end) => end.node === node && !end.defect)).length;
  return [...slowPorts].flatMap(([node, slow]) => (slow > 1 && 2 * slow >= railsOf(node) ? node : []));
}

function reportOf(sweep: RailSweep, pair: Pair, shown: Attempt, fault: PathFault | null): PathReport {
  const [from, to] = [sweep.end(pair[0]), sweep.end(pair[1])];
  const times = shown.result === "done" ? shown : null;
  return {
    from: from.node,
    fromDevice: from.device,
    fromPort: from.port,
    to: to.node,
    toDevice: to.device,
    toPort: to.port,
    rail: sweep.rail.number,
    ok: times !== null,
    fault,
    medianUs: times?.medianUs ?? null,
    p99Us: times?.p99Us ?? null,
    largeUs: times?.largeUs ?? null,
    bytesPerSecond: times?.bulkUs ? Math.round((bulkWindow * probeBytes.bulk * 1e6) / times.bulkUs) : null,
    fromDelayUs: times?.fromDelayUs ?? null,
    toDelayUs: times?.toDelayUs ?? null,
    error: shown.result === "done" ? null : shown.error,
  };
}

/** The scheduled paths of the ports that were known to be broken, and so were not tried. */
function hopelessPaths(sweep: RailSweep): PathReport[] {
  if (!sweep.rail.ends.some(({ defect }) => defect)) return [];
  return sweep.schedule.rounds.flat().flatMap((pair) => {
    const end = pair.map((port) => sweep.end(port)).find(({ defect }) => defect);
    if (!end) return [];
    return reportOf(
      sweep,
      pair,
      { result: "failed", error: `On ${end.node} ${end.device}, ${end.defect}.` },
      "failed",
    );
  });
}

/** The ports that a sweep tried to test, and of which it learned nothing. */
function unknownPorts(sweep: RailSweep): Untested[] {
  const reasons = new Map<number, string>();
  for (const { state, pair, shown } of sweep.paths) {
    if (state !== "unknown" || shown.result === "done") continue;
    for (const port of pair)
      if (sweep.tallyOf(port).good + sweep.tallyOf(port).bad === 0) reasons.set(port, shown.error);
  }
  return [...reasons].map(([at, reason]) => {
    const { node, device, port } = sweep.end(at);
    return { node, device, port, reason };
  });
}

/** The nodes whose event loop was so late, in most tests, that it would hide a lossy or slow path. */
export function findLateNodes(paths: PathReport[]): string[] {
  const balances = new Map<string, number>();
  const note = (node: string, delayUs: number | null) => {
    if (delayUs !== null)
      balances.set(node, (balances.get(node) ?? 0) + (delayUs > blindingDelayUs ? 1 : -1));
  };
  for (const path of paths) {
    note(path.from, path.fromDelayUs);
    note(path.to, path.toDelayUs);
  }
  return [...balances].flatMap(([node, balance]) => (balance > 0 ? node : []));
}

export interface Verdict {
  suspects: Suspect[];
  untested: Untested[];
  paths: PathReport[];
  /** How many of the paths were really tested. */
  tested: number;
}

export function reachVerdict(sweeps: RailSweep[]): Verdict {
  const findings = sweeps
    .flatMap(findingsOn)
    .sort((a, b) => faults.indexOf(a.fault) - faults.indexOf(b.fault));
  const tested = sweeps.flatMap((sweep) =>
    [...sweep.paths].flatMap((path) => {
      const isShown = path.shown.result !== "done" || sweep.isBad(path);
      return path.state === "unknown"
        ? []
        : reportOf(sweep, path.pair, path.shown, isShown ? path.fault : null);
    }),
  );
  const rankOf = ({ fault }: PathReport) => (fault ? faults.indexOf(fault) : faults.length);
  return {
    suspects: findings.map(({ suspect }) => suspect),
    untested: sweeps.flatMap(unknownPorts),
    paths: [...tested, ...sweeps.flatMap(hopelessPaths)].sort(
      (a, b) => rankOf(a) - rankOf(b) || (b.medianUs ?? 0) - (a.medianUs ?? 0),
    ),
    tested: tested.length,
  };
}
