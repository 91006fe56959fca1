import { limits } from "../../limits.js";
import { parseSizeBytes } from "../../text/units.js";
import { defineCommand } from "../shared/command.js";
import { parseInteger, rejectCombination, rejectEmpty } from "../shared/option-values.js";

const mostHosts = 4096;

export default defineCommand({
  operands: "CONFIG",
  details:
    "It simulates a RoCE fabric packet by packet, and needs no daemon and no adapter. CONFIG is a config file of the " +
    "ns-3 HPCC simulator, or one of the scenarios incast, victim and leaf-spine. It exits 1 if a flow cannot finish.",
  localOnly: "it uses no daemon",
  options: {
    mode: { value: "pfc|dcqcn|hpcc|all", help: "Use this congestion control (default: the config's)." },
    hosts: { value: "N", help: "Give a built-in scenario this many hosts." },
    flows: { value: "N", help: "Start this many flows in leaf-spine (default: 8 for each host)." },
    size: { value: "SIZE", help: "Make a built-in scenario's largest flows this size." },
    seed: { value: "N", help: "Decide every random choice by this number (default: 1)." },
    trace: { value: "FLOW", help: "Tell what happens to each packet of this flow. The first flow is 0." },
    html: { value: "FILE", help: "Write a page with charts of queues, rates and pauses." },
    fct: { value: "FILE", help: "Write the completion times here, and not where the config says." },
    json: { help: "Print one JSON object for each mode." },
  },
  examples: [
    "rdma-chat fabric simulate incast",
    "rdma-chat fabric simulate victim --html victim.html",
    "rdma-chat fabric simulate leaf-spine --hosts 256 --mode hpcc",
    "rdma-chat fabric simulate config.txt --trace 0",
  ],
  async run({ operands: [config = ""], options }) {
    rejectCombination(options, "trace", "json");
    rejectEmpty("CONFIG", config);
    rejectEmpty("--html", options.html);
    rejectEmpty("--fct", options.fct);
    const integer = (name: "hosts" | "flows" | "seed" | "trace", min: number, max: number) =>
      options[name] === undefined ? undefined : parseInteger(`--${name}`, options[name], min, max);
    const bytes =
      options.size === undefined
        ? undefined
        : parseInteger("--size", `${parseSizeBytes(options.size)}`, 1, limits.modelFlowBytes);
    const request = {
      config,
      mode: options.mode,
      size: { hosts: integer("hosts", 2, mostHosts), flows: integer("flows", 1, limits.modelFlows), bytes },
      seed: integer("seed", 0, 2 ** 32 - 1) ?? 1,
      trace: integer("trace", 0, limits.modelFlows),
      htmlPath: options.html,
      fctPath: options.fct,
      json: options.json === true,
    };
    // Help and completion load this file, so the model itself is loaded only here.
    return (await import("./simulation-run.js")).simulate(request);
  },
});
