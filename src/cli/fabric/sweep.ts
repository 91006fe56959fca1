import { type Client, connect } from "../../client/index.js";
import { usageError } from "../../command-line.js";
import { ChatError, messageOf } from "../../errors.js";
import { defaultSweepMs, limits } from "../../limits.js";
import type { Params } from "../../protocol/api/methods.js";
import type { PathReport, SweepReport } from "../../protocol/model/fabric.js";
import { formatDuration } from "../../text/units.js";
import { defineCommand, jsonOption } from "../shared/command.js";
import { parseTos } from "../shared/fabric-options.js";
import { parseTimerMs } from "../shared/option-values.js";
import { continueIfStdoutCloses, print, printNote } from "../shared/output.js";
import { ProgressBar } from "../shared/progress-bar.js";
import { stopSignal } from "../shared/stop-signal.js";
import { withDaemonTimeout, withTimeout } from "../shared/timeouts.js";
import { hostsHelp, parseHosts } from "./nodes.js";
import { printJsonReport, printReport } from "./sweep-report.js";

async function followSweep(
  client: Client,
  bar: ProgressBar,
): Promise<{ report: SweepReport; paths: PathReport[] }> {
  const paths: PathReport[] = [];
  for (;;) {
    const page = await withDaemonTimeout(client.call("fabric.result", { skip: paths.length }));
    paths.push(...page.paths);
    if (page.report && !page.more) return { report: page.report, paths };
    if (!page.report) bar.count("Testing paths", page.tested, page.planned);
  }
}

async function sweep(client: Client, params: Params<"fabric.sweep">) {
  const { repeated } = await withDaemonTimeout(client.call("fabric.sweep", params));
  const bar = new ProgressBar();
  if (!params.local) {
    void stopSignal().then(() => {
      bar.clear();
      printNote("Stopping after this round.");
      // If the connection has failed, `followSweep` reports that.
      client.call("fabric.stop", {}).catch(() => {});
    });
  }
  return { repeated, ...(await followSweep(client, bar).finally(() => bar.clear())) };
}

/** A prolog drains its node on status 1, so a local sweep that could not run must end with another. */
function withoutStatusOne(error: unknown): never {
  throw error instanceof ChatError && error.exitStatus !== 1
    ? error
    : new ChatError("no_daemon", messageOf(error));
}

function statusOf({ node, suspects, failed, tested, ending }: SweepReport, local: boolean): number {
  if (local) return suspects.some((suspect) => suspect.node === node && suspect.certain) ? 1 : 0;
  if (ending === "stopped") return 130;
  if (suspects.length > 0 || failed > 0 || tested === 0) return 1;
  return ending === "timeout" ? 4 : 0;
}

export default defineCommand({
  operands: "[HOSTS...]",
  details:
    `${hostsHelp} It opens fresh RDMA connections between the ports of each rail, and is safe beside running jobs. ` +
    "It is for administrators, and exits 1 if a path failed, a port is suspected, or no path could be tested. " +
    "Anyone may use --local, which exits 1 only if this node is to blame.",
  options: {
    local: { help: "Test only paths from this node, as in a Slurm prolog." },
    tos: { value: "N", help: "Use this type of service (default: the daemon's)." },
    bandwidth: { help: "Also send bulk traffic over each path." },
    timeout: { value: "T", help: "Stop after this long, and report what was found (default: 5m)." },
    all: { help: "List every path, and not only the worst ten." },
    json: jsonOption,
  },
  localOnly: "a token cannot start a sweep",
  examples: [
    "rdma-chat fabric sweep",
    "rdma-chat fabric sweep 'gpu[01-16]' --tos 104",
    "rdma-chat fabric sweep --local",
  ],
  async run({ operands, options, daemon }) {
    const local = options.local === true;
    const refused = (["tos", "bandwidth"] as const).find((name) => local && options[name] !== undefined);
    if (refused)
      throw usageError(
        `--${refused} cannot be used with --local, which sends a little traffic in the daemon's class.`,
      );
    const nodes = parseHosts(operands);
    const timeoutMs =
      options.timeout === undefined ? defaultSweepMs : parseTimerMs("--timeout", options.timeout, 1);
    if (timeoutMs > limits.sweepMs)
      throw usageError(`--timeout may be at most ${formatDuration(limits.sweepMs)}.`);
    const params = local
      ? { nodes, local }
      : { nodes, timeoutMs, tos: parseTos(options.tos), bandwidth: options.bandwidth };
    const running = connect(daemon).then((client) => sweep(client, params));
    const late = () =>
      new ChatError("timeout", `The sweep has not ended after ${formatDuration(timeoutMs)}.`);
    const { report, paths, repeated } = await (local
      ? withTimeout(timeoutMs, running, late).catch(withoutStatusOne)
      : running);

    continueIfStdoutCloses();
    if (options.json) await printJsonReport(report, paths, repeated);
    else {
      printReport(report, paths, { all: options.all, local });
      if (repeated) print(`Local sweeps are rate-limited, so this is the result from ${report.time}.`);
    }
    return statusOf(report, local);
  },
});
