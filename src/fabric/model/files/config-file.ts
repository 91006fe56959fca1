import { ChatError } from "../../../errors.js";
import { limits } from "../../../limits.js";
import { escapeControls, quoted } from "../../../text/display.js";
import { nearest } from "../../../text/nearest.js";
import { defaultSettings, type Marking, type ModeName, type Settings } from "../scenario.js";
import type { Line, Lines } from "./lines.js";

export interface Config {
  settings: Settings;
  defaultLoss: number;
  /** The lines that name the files. */
  topologyFile: Line;
  flowFile: Line;
  fctFile: Line | undefined;
}

const modeCodes: Record<number, ModeName> = { 0: "pfc", 1: "dcqcn", 3: "hpcc" };
const otherModes: Record<number, string> = { 7: "TIMELY", 8: "DCTCP", 10: "HPCC-PINT" };

const keyOf = (line: Line) => line.words[0] as string;
const flag = (line: Line) => line.integer(1, keyOf(line), 0, 1) === 1;
const whole = (min: number, max: number) => (line: Line) => line.integer(1, keyOf(line), min, max);
const share = (min: number) => (line: Line) => line.decimal(1, keyOf(line), min, 1);
const microseconds = (line: Line) => Math.round(1000 * line.decimal(1, keyOf(line), 0.1, 1e6));
const increase = (line: Line) => line.rate(1, keyOf(line), 0);

type Readers = { [Name in keyof Settings]?: [key: string, read: (line: Line) => Settings[Name]] };

const readers: Readers = {
  marksPackets: ["ENABLE_QCN", flag],
  payloadBytes: ["PACKET_PAYLOAD_SIZE", whole(1, 65_536)],
  bufferBytes: ["BUFFER_SIZE", (line) => Math.round(2 ** 20 * line.decimal(1, "BUFFER_SIZE", 0.01, 65_536))],
  stopNs: [
    "SIMULATOR_STOP_TIME",
    (line) => Math.round(1e9 * line.decimal(1, keyOf(line), 0, limits.modelSeconds)),
  ],
  hasWindow: ["HAS_WIN", flag],
  windowFollowsRate: ["VAR_WIN", flag],
  usesLongestPath: ["GLOBAL_T", flag],
  isPaced: ["RATE_BOUND", flag],
  acksIgnorePauses: ["ACK_HIGH_PRIO", flag],
  minRate: ["MIN_RATE", (line) => line.rate(1, "MIN_RATE")],
  additiveIncrease: ["RATE_AI", increase],
  hyperIncrease: ["RATE_HAI", increase],
  alphaIntervalNs: ["ALPHA_RESUME_INTERVAL", microseconds],
  decreaseIntervalNs: ["RATE_DECREASE_INTERVAL", microseconds],
  increaseIntervalNs: ["RP_TIMER", microseconds],
  alphaGain: ["EWMA_GAIN", share(0)],
  fastRecoverySteps: ["FAST_RECOVERY_TIMES", whole(0, 1000)],
  alwaysClampsTarget: ["CLAMP_TARGET_RATE", flag],
  reactsToEveryAck: ["FAST_REACT", flag],
  targetUse: ["U_TARGET", share(0.01)],
  additiveSteps: ["MI_THRESH", whole(0, 1000)],
  telemetryUnit: ["INT_MULTI", whole(1, 1000)],
};

/** The model has only one behaviour for each of these keys. Some matter only in one mode. */
const fixedValues: [key: string, value: number, behaviour: string, mode?: ModeName][] = [
  ["L2_ACK_INTERVAL", 1, "answers every packet"],
  ["L2_BACK_TO_ZERO", 0, "goes back only to the missing packet"],
  ["MULTI_RATE", 0, "keeps one rate for the whole path", "hpcc"],
  ["SAMPLE_FEEDBACK", 0, "uses the telemetry of every ACK", "hpcc"],
  ["HAS_WIN", 1, "needs a window for HPCC", "hpcc"],
];

const fileKeys = ["TOPOLOGY_FILE", "FLOW_FILE", "FCT_OUTPUT_FILE"];
const mapKeys = ["KMIN_MAP", "KMAX_MAP", "PMAX_MAP"];
/** These name traces and monitors, belong to other modes, or change nothing in the reference. */
const ignoredKeys = (
  "TRACE_FILE TRACE_OUTPUT_FILE PFC_OUTPUT_FILE ENABLE_TRACE QLEN_MON_FILE QLEN_MON_START QLEN_MON_END " +
  "USE_DYNAMIC_PFC_THRESHOLD L2_CHUNK_SIZE PAUSE_TIME DATA_RATE LINK_DELAY DCTCP_RATE_AI PINT_LOG_BASE PINT_PROB"
).split(" ");
const singleKeys = [
  "CC_MODE",
  "ERROR_RATE_PER_LINK",
  ...Object.values(readers).map(([key]) => key),
  ...fixedValues.map(([key]) => key),
];
const knownKeys = [...singleKeys, ...fileKeys, ...mapKeys, ...ignoredKeys, "LINK_DOWN"];

/** As in the reference, the last line with a key counts. */
function linesByKey(lines: Lines): Map<string, Line> {
  const byKey = new Map<string, Line>();
  for (let line = lines.next(); line; line = lines.next()) {
    const key = keyOf(line);
    if (byKey.size === 0 && /^\d+$/.test(key))
      throw line.error("This looks like a topology or flow file. Give the config that names it.");
    if (!knownKeys.includes(key)) {
      const meant = key.length < 64 && nearest(key.toUpperCase(), knownKeys);
      throw line.error(`The key ${quoted(key)} is not supported.${meant ? ` Did you mean ${meant}?` : ""}`);
    }
    if (singleKeys.includes(key) || fileKeys.includes(key))
      line.expectWords(2, `${key} needs 2 words (the key and one value)`);
    byKey.set(key, line);
  }
  return byKey;
}

function modeOf(line: Line): ModeName {
  const code = line.integer(1, "CC_MODE", 0, 1000);
  const mode = modeCodes[code];
  if (mode) return mode;
  const name = otherModes[code] ? ` (${otherModes[code]})` : "";
  throw line.error(
    `CC_MODE ${code}${name} is not supported. Use 0 for PFC alone, 1 for DCQCN or 3 for HPCC.`,
  );
}

/** Returns a map's value for a link's rate, or undefined if the config has no such map. */
function parseMap(line: Line | undefined, max: number): (rate: number) => number | undefined {
  if (!line) return () => undefined;
  const key = keyOf(line);
  const pairs = line.integer(1, `The number of pairs in ${key}`, 0, 1000);
  line.expectWords(
    2 + 2 * pairs,
    `${key} needs ${2 + 2 * pairs} words (the key, the count, and a rate and a value for each)`,
  );
  const values = new Map<number, number>();
  for (let at = 2; at < line.words.length; at += 2)
    values.set(line.rate(at, `A rate in ${key}`), line.decimal(at + 1, `A value in ${key}`, 0, max));
  return (rate) => {
    if (values.has(rate)) return values.get(rate);
    throw line.error(`${key} has no value for the rate ${rate}, which a switch's link has.`);
  };
}

function parseMarking(byKey: Map<string, Line>, usual: Settings["markingAt"]): Settings["markingAt"] {
  const [kmin, kmax] = [parseMap(byKey.get("KMIN_MAP"), 1e9), parseMap(byKey.get("KMAX_MAP"), 1e9)];
  const pmax = parseMap(byKey.get("PMAX_MAP"), 1);
  return (rate): Marking => {
    const { minBytes, maxBytes, maxShare } = usual(rate);
    return {
      minBytes: 1000 * (kmin(rate) ?? minBytes / 1000),
      maxBytes: 1000 * (kmax(rate) ?? maxBytes / 1000),
      maxShare: pmax(rate) ?? maxShare,
    };
  };
}

export function parseConfig(lines: Lines): Config {
  const byKey = linesByKey(lines);
  const required = (key: string) => {
    const line = byKey.get(key);
    if (line) return line;
    throw new ChatError("invalid", `${escapeControls(lines.path)} has no ${key} line, which a config needs.`);
  };
  const [topologyFile, flowFile] = [required("TOPOLOGY_FILE"), required("FLOW_FILE")];
  const settings = defaultSettings(modeOf(required("CC_MODE")));
  for (const [key, value, behaviour, mode = settings.mode] of fixedValues) {
    const line = byKey.get(key);
    if (line && line.integer(1, key, 0, 2 ** 32) !== value && mode === settings.mode)
      throw line.error(
        `${key} ${line.words[1]} is not supported. The model ${behaviour}, so set it to ${value}.`,
      );
  }
  const linkDown = byKey.get("LINK_DOWN");
  if (linkDown && linkDown.decimal(1, "The time in LINK_DOWN", 0, 2 ** 53) !== 0)
    throw linkDown.error("LINK_DOWN is not supported. The model's links stay up, so set it to 0 0 0.");
  for (const [name, [key, read]] of Object.entries(readers)) {
    const line = byKey.get(key);
    if (line) Object.assign(settings, { [name]: read(line) });
  }
  settings.markingAt = parseMarking(byKey, settings.markingAt);
  const loss = byKey.get("ERROR_RATE_PER_LINK");
  return {
    settings,
    defaultLoss: loss ? share(0)(loss) : 0,
    topologyFile,
    flowFile,
    fctFile: byKey.get("FCT_OUTPUT_FILE"),
  };
}
