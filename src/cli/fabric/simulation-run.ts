import { accessSync, constants, existsSync, statSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { usageError } from "../../command-line.js";
import { ChatError } from "../../errors.js";
import { builtIn, type Size } from "../../fabric/model/built-in.js";
import { formatCompletion } from "../../fabric/model/files/flow-file.js";
import { type Loaded, loadScenario } from "../../fabric/model/files/load.js";
import { modes } from "../../fabric/model/modes.js";
import { type Run, renderPage } from "../../fabric/model/report/page.js";
import { Recorder } from "../../fabric/model/report/recorder.js";
import { problemsOf, summarise, tableOf } from "../../fabric/model/report/summary.js";
import { FlowTrace } from "../../fabric/model/report/trace.js";
import { inMode, type ModeName, modeNames, type Scenario } from "../../fabric/model/scenario.js";
import { Simulation } from "../../fabric/model/simulation.js";
import { limits } from "../../limits.js";
import { quoted } from "../../text/display.js";
import { fileError } from "../../text/files.js";
import { continueIfStdoutCloses, drained, print, printJson, warn } from "../shared/output.js";
import { ProgressBar } from "../shared/progress-bar.js";
import { printTable } from "../shared/table.js";

export interface Request {
  config: string;
  mode: string | undefined;
  size: Size;
  seed: number;
  trace: number | undefined;
  htmlPath: string | undefined;
  fctPath: string | undefined;
  json: boolean;
}

/** This many events take a few milliseconds. */
const eventsPerStep = 20_000;
const quietMs = 500;
/** Where stderr is a log, progress is a line this often. */
const logEveryMs = 10_000;

async function load({ config, size, seed }: Request): Promise<Loaded & { isBuiltIn: boolean }> {
  if (!Object.hasOwn(builtIn, config)) {
    if (!existsSync(config))
      throw usageError(
        `There is no file ${quoted(config)}. The built-in scenarios are incast, victim and leaf-spine.`,
      );
    if (Object.values(size).some((value) => value !== undefined))
      throw usageError("--hosts, --flows and --size apply only to a built-in scenario.");
    return { ...(await loadScenario(config)), isBuiltIn: false };
  }
  const { make, fewestHosts } = builtIn[config as keyof typeof builtIn];
  if ((size.hosts ?? fewestHosts) < fewestHosts)
    throw usageError(`${config} needs at least ${fewestHosts} hosts.`);
  if (size.flows !== undefined && config !== "leaf-spine")
    throw usageError("--flows applies only to leaf-spine.");
  return { scenario: make(size, seed), fctPath: undefined, inputPaths: [], warnings: [], isBuiltIn: true };
}

function checkPackets({ flows, settings }: Scenario): void {
  const packets = flows.reduce((sum, { bytes }) => sum + Math.ceil(bytes / settings.payloadBytes), 0);
  if (packets <= limits.modelPackets) return;
  const [count, most] = [packets, limits.modelPackets].map((value) => value.toLocaleString("en-US"));
  throw new ChatError("too_large", `The flows come to ${count} packets, and a run may have at most ${most}.`);
}

/** A wrong path is better found before a long run than after it. */
function checkOutputs(paths: string[], inputPaths: string[]): void {
  const taken = new Set(inputPaths.map((path) => resolve(path)));
  for (const path of paths) {
    if (taken.has(resolve(path)))
      throw usageError(`${quoted(path)} is another of this run's files, so it cannot be written.`);
    taken.add(resolve(path));
    try {
      const existing = statSync(path, { throwIfNoEntry: false });
      if (existing?.isDirectory()) throw usageError(`Cannot write ${quoted(path)}: it is a folder.`);
      accessSync(existing ? path : dirname(path), constants.W_OK);
    } catch (error) {
      throw fileError("write", path, error);
    }
  }
}

function save(path: string, text: string): void {
  try {
    writeFileSync(path, text);
  } catch (error) {
    throw fileError("write", path, error);
  }
}

async function run(simulation: Simulation, { trace, htmlPath }: Request): Promise<Run> {
  const { flows, settings } = simulation.scenario;
  const recorder = new Recorder(simulation, trace);
  const tracer = trace === undefined ? undefined : new FlowTrace(simulation, trace, print);
  simulation.onStart = (index, flow) => {
    recorder.onStart(index, flow);
    tracer?.onStart(index, flow);
  };
  const totalBytes = flows.reduce((sum, { bytes }) => sum + bytes, 0);
  const { title } = modes[settings.mode];
  const bar = new ProgressBar();
  let [drawAt, logAt] = [performance.now() + quietMs, performance.now() + logEveryMs];
  try {
    while (!simulation.isOver) {
      const reached = simulation.runUntil(
        htmlPath ? recorder.dueNs : Number.POSITIVE_INFINITY,
        eventsPerStep,
      );
      if (reached && htmlPath) recorder.sample();
      if (tracer) await nextTurn().then(drained);
      const now = performance.now();
      if (tracer || now < drawAt) continue;
      const percent = Math.floor((100 * simulation.network.world.counters.deliveredBytes) / totalBytes);
      bar.count(`${title}, percent delivered`, percent, 100);
      drawAt = now + 100;
      if (now >= logAt && !process.stderr.isTTY)
        warn(`With ${title}, ${percent}% of the bytes have been delivered so far.`);
      if (now >= logAt) logAt = now + logEveryMs;
      await nextTurn();
    }
  } finally {
    bar.clear();
  }
  return { outcome: simulation.outcome(), recording: recorder.recording() };
}

/** Returns the exit status. */
export async function simulate(request: Request): Promise<number> {
  const { scenario, isBuiltIn, inputPaths, warnings, fctPath: configsFctPath } = await load(request);
  const { trace, htmlPath, seed } = request;
  const ownMode = scenario.settings.mode;
  const needsOneMode = trace !== undefined || request.fctPath !== undefined;
  const mode = request.mode ?? (isBuiltIn && !needsOneMode && !request.json ? "all" : ownMode);
  if (mode === "all" && needsOneMode)
    throw usageError("--trace and --fct need one mode. Choose it with --mode.");
  if (trace !== undefined && trace >= scenario.flows.length)
    throw usageError(
      `There is no flow ${trace}. The flows are numbered from 0 to ${scenario.flows.length - 1}.`,
    );
  const chosen: readonly ModeName[] = mode === "all" ? modeNames : [mode as ModeName];
  // The config's file is for the config's own mode.
  const fctMode = request.fctPath ? mode : ownMode;
  const fctPath = request.fctPath ?? (chosen.includes(ownMode) ? configsFctPath : undefined);
  const outputs = [fctPath, htmlPath].filter((path) => path !== undefined);
  checkPackets(scenario);
  checkOutputs(outputs, inputPaths);
  if (outputs.length > 0) continueIfStdoutCloses();
  for (const warning of warnings) warn(warning);

  const runs: Run[] = [];
  // They are all built first, so that a mode which cannot run is refused at once.
  const waiting = chosen.map((name) => new Simulation(inMode(scenario, name), seed));
  for (let next = waiting.shift(); next; next = waiting.shift()) runs.push(await run(next, request));
  const outcomes = runs.map(({ outcome }) => outcome);
  const completions = outcomes.find((outcome) => outcome.mode === fctMode)?.completions ?? [];
  if (fctPath) save(fctPath, completions.map(formatCompletion).join(""));
  if (htmlPath) save(htmlPath, renderPage(request.config, runs));
  if (request.json) for (const outcome of outcomes) printJson(summarise(outcome));
  else {
    const [header = [], ...rows] = tableOf(outcomes);
    if (trace !== undefined) print("");
    printTable(header, rows);
    if (fctPath) print(`The completion times are in ${quoted(fctPath)}.`);
    if (htmlPath) print(`The charts are in ${quoted(htmlPath)}.`);
  }
  const problems = outcomes.flatMap(problemsOf);
  await nextTurn();
  if (problems.length > 0) warn(problems.join("\n"));
  return problems.length > 0 ? 1 : 0;
}
