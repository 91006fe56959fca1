import { constants, hostname } from "node:os";
import { usageError } from "../../command-line.js";
import { escapeControls } from "../../text/display.js";
import { localAgent, remoteAgent } from "../check-hosts/agent-command.js";
import type { Outcome } from "../check-hosts/step.js";
import { defineCommand, jsonOption } from "../shared/command.js";
import { parseTimerMs, rejectEmpty } from "../shared/option-values.js";
import { continueIfStdoutCloses, paint, print, printJson } from "../shared/output.js";

const styles = { ok: "green", skip: "yellow", fail: "red" } as const;

export default defineCommand({
  operands: "[HOST] [HOST]",
  localOnly: "it starts daemons of its own",
  details:
    "It checks this host and HOST, or the two HOSTs, which it reaches by ssh: the devices, a connection, large " +
    "messages, READ and WRITE, two scratch daemons, discovery, and speed beside perftest. The report holds no " +
    "key and no message text. It exits 1 if a step fails.",
  options: {
    address: {
      value: "LOCAL",
      repeatable: true,
      help: "Use this address, interface or RDMA device. Give it once for both hosts, or once for each.",
    },
    report: { value: "FILE", help: "Write the report to this new file (default: rdma-chat-check-TIME.txt)." },
    timeout: { value: "T", help: "Allow this long for each step (default: 1m)." },
    ssh: { value: "COMMAND", help: "Reach a HOST with this command (default: ssh)." },
    program: {
      value: "PATH",
      help: "Run this rdma-chat on a HOST (default: the same path as here, or else the one on its PATH).",
    },
    json: jsonOption,
    agent: { help: "Take requests on stdin. The check starts this on each host." },
  },
  examples: [
    "rdma-chat check-hosts gpu02",
    "rdma-chat check-hosts gpu01 gpu02 --address mlx5_1",
    "rdma-chat check-hosts gpu02 --ssh 'ssh -p 2222' --report gpu02.txt",
  ],
  async run({ operands, options }) {
    if (options.agent) {
      if (operands.length > 0) throw usageError("check-hosts takes a HOST or --agent, not both.");
      return (await import("../check-hosts/agent.js")).runAgent();
    }
    const [one, other] = operands;
    if (one === undefined)
      throw usageError("check-hosts needs a HOST to check this one against, or two HOSTs.");
    if (one === other)
      throw usageError(
        "check-hosts needs two different HOSTs. To check one host, run `rdma-chat doctor` there.",
      );
    const { address = [], ssh, program } = options;
    if (address.length > 2) throw usageError("Give --address once for both hosts, or once for each.");
    for (const text of address) rejectEmpty("--address", text);
    rejectEmpty("--report", options.report);
    rejectEmpty("--program", program);
    const limitMs = parseTimerMs("--timeout", options.timeout ?? "1m");

    // The agent and tab completion load this file too, and need none of these.
    const [{ runCheck }, { Host }, { Report, formatDetails, formatOutcome, summary }] = await Promise.all([
      import("../check-hosts/check.js"),
      import("../check-hosts/host.js"),
      import("../check-hosts/report.js"),
    ]);
    const remote = (name: string) => new Host(name, remoteAgent(name, ssh, program));
    const first = other === undefined ? new Host(hostname(), localAgent) : remote(one);
    const second = remote(other ?? one);
    const report = new Report(options.report);

    continueIfStdoutCloses();
    const stop = new AbortController();
    for (const signal of ["SIGHUP", "SIGINT", "SIGTERM"] as const)
      process.on(signal, () => stop.abort(128 + constants.signals[signal]));
    const outcomes: Outcome[] = [];
    for await (const outcome of runCheck({
      hosts: [first, second],
      wanted: [address[0], address.at(-1)],
      limitMs,
      stop: stop.signal,
    })) {
      const { step, status, details } = outcome;
      outcomes.push(outcome);
      report.add(outcome);
      if (options.json) printJson(outcome);
      else {
        print(formatOutcome(outcome, paint(styles[status], status.padEnd(4))));
        const shown = details.filter((line) => step === "perftest" || line.includes(": Warning: "));
        for (const line of formatDetails(shown)) print(line);
      }
    }
    const lastLine = summary(outcomes, stop.signal.aborted);
    report.finish(lastLine);
    if (!options.json) print(`\n${lastLine} The report is in ${escapeControls(report.path)}`);
    if (stop.signal.aborted) return stop.signal.reason as number;
    return outcomes.some(({ status }) => status === "fail") ? 1 : 0;
  },
});
