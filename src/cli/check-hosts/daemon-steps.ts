// The steps that run a scratch daemon on each host.
import { randomBytes } from "node:crypto";
import type { Transport } from "../../client/index.js";
import { formatHostPort } from "../../text/host-port.js";
import { formatBytes } from "../../text/units.js";
import { sleep } from "../shared/timeouts.js";
import type { End, Path } from "./path-steps.js";
import { allOf, Skip, type Step } from "./step.js";

const pollMs = 250;

/** Starts both daemons with a new key, and returns once both have the link. */
async function link(step: Step, path: Path, transport: Transport, by: "peer" | "discover"): Promise<void> {
  const key = randomBytes(32).toString("base64");
  const listenAddress = async ({ host, address }: End) =>
    formatHostPort({ host: address, port: await step.call(host, "freePort", { address }) });
  const listens = await Promise.all([listenAddress(path[0]), listenAddress(path[1])]);
  const start = ({ host }: End, name: string, listen: string, finding: string[]) => {
    const flags = ["--name", name, "--transport", transport, "--listen", listen, ...finding];
    return step.call(host, "startDaemon", { key, flags });
  };
  await allOf([
    start(path[0], "check1", listens[0], by === "peer" ? ["--peer", listens[1]] : ["--discover"]),
    start(path[1], "check2", listens[1], by === "peer" ? [] : ["--discover"]),
  ]);
  const silence =
    by === "peer"
      ? "The daemons did not link."
      : "The daemons did not find each other. Multicast does not usually cross routers, and a switch that snoops IGMP needs a querier.";
  for (; ; await sleep(pollMs)) {
    const links = await allOf(path.map(({ host }) => step.call(host, "link", {})));
    if (links.every((one) => one.transport === transport)) break;
    const problems = path.flatMap(({ host }, index) =>
      (links[index]?.problems ?? []).map((problem) => `${host.name}: ${problem}`),
    );
    step.waitingFor = [silence, ...problems].join("\n");
  }
  step.waitingFor = undefined;
}

const stopDaemons = (step: Step, path: Path) =>
  allOf(path.map(({ host }) => step.call(host, "stopDaemon", {})));

export async function daemonsStep(step: Step, path: Path, transport: Transport): Promise<string> {
  await link(step, path, transport, "peer");
  const deliver = async (from: End, to: End) =>
    step.call(
      to.host,
      "checkSample",
      await step.call(from.host, "sendSample", { timeoutMs: step.timeoutMs }),
    );
  await deliver(path[0], path[1]);
  const { textBytes, fileBytes } = await deliver(path[1], path[0]);
  await stopDaemons(step, path);
  return `Two daemons linked over ${transport.toUpperCase()}. A message of ${formatBytes(textBytes)} and a file of ${formatBytes(fileBytes)} went each way unchanged.`;
}

export async function discoveryStep(step: Step, path: Path): Promise<string> {
  for (const { host, address } of path) {
    const obstacle = await step.call(host, "multicastObstacle", {
      localAddress: address,
      timeoutMs: step.timeoutMs,
    });
    if (obstacle !== null) throw new Skip(`${host.name}: ${obstacle}`);
  }
  await link(step, path, "rdma", "discover");
  await stopDaemons(step, path);
  return "Two daemons with no peer list found each other and linked.";
}
