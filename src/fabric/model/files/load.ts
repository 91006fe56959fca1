import { existsSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import { limits } from "../../../limits.js";
import { quoted } from "../../../text/display.js";
import { plural } from "../../../text/plural.js";
import type { Scenario } from "../scenario.js";
import { parseConfig } from "./config-file.js";
import { parseFlows } from "./flow-file.js";
import { type Line, Lines } from "./lines.js";
import { parseTopology } from "./topology-file.js";

export interface Loaded {
  scenario: Scenario;
  /** Where the config asks for the completion times to go. */
  fctPath: string | undefined;
  inputPaths: string[];
  warnings: string[];
}

/** Reads a config of the ns-3 HPCC simulator, and the topology and flows that it names. */
export async function loadScenario(configPath: string): Promise<Loaded> {
  const config = parseConfig(await Lines.read(configPath, limits.modelConfigBytes));
  /** A name is looked up beside the config, and then in the current folder. */
  const locate = (line: Line, kind: "file" | "folder"): string => {
    const name = line.words[1] as string;
    const paths = isAbsolute(name) ? [name] : [join(dirname(configPath), name), name];
    const found = paths.find((path) => existsSync(kind === "file" ? path : dirname(path)));
    if (found) return found;
    const where = isAbsolute(name) ? "" : " beside the config or in the current folder";
    throw line.error(`There is no ${kind} ${quoted(kind === "file" ? name : dirname(name))}${where}.`);
  };
  const [topologyPath, flowPath] = [locate(config.topologyFile, "file"), locate(config.flowFile, "file")];
  const topologyLines = await Lines.read(topologyPath, limits.modelFileBytes);
  const topology = parseTopology(topologyLines, config.defaultLoss);
  const flowLines = await Lines.read(flowPath, limits.modelFileBytes);
  const flows = parseFlows(flowLines, topology);
  return {
    scenario: { topology, flows, settings: config.settings },
    fctPath: config.fctFile && locate(config.fctFile, "folder"),
    inputPaths: [configPath, topologyPath, flowPath],
    warnings: [
      ...topologyLines.warningAboutRest(plural(topology.links.length, "link")),
      ...flowLines.warningAboutRest(plural(flows.length, "flow")),
    ],
  };
}
