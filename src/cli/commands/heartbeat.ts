import { connect } from "../../client/index.js";
import { usageError } from "../../command-line.js";
import { limits } from "../../limits.js";
import { quoted } from "../../text/display.js";
import { checkHeartbeatTarget, parseWithinMs } from "../job/heartbeat.js";
import { defineCommand } from "../shared/command.js";
import { rejectCombination, rejectEmpty } from "../shared/option-values.js";
import { printNote, warn } from "../shared/output.js";
import { withDaemonTimeout } from "../shared/timeouts.js";

export default defineCommand({
  operands: "TARGET NAME",
  details:
    "If you do not call again in time, the target gets an error, even if this node is dead by then. The next call reports the recovery. " +
    "You can call from any node. The target is a room, a person or a group.",
  options: {
    within: { value: "T", help: "Promise to call again within this time." },
    done: { help: "End the heartbeat." },
  },
  examples: [
    "rdma-chat heartbeat ops nightly-backup --within 25h",
    "rdma-chat heartbeat ops nightly-backup --done",
  ],
  async run({ operands: [to = "", name = ""], options, daemon }) {
    rejectCombination(options, "within", "done");
    checkHeartbeatTarget(to);
    rejectEmpty("NAME", name);
    if (name.length > limits.heartbeatNameLength)
      throw usageError(`A heartbeat's name may have at most ${limits.heartbeatNameLength} characters.`);
    if (options.done) {
      const { known } = await withDaemonTimeout((await connect(daemon)).call("heartbeat.done", { to, name }));
      if (known === false)
        warn(
          `You have no heartbeat named ${quoted(name)} for that target. \`rdma-chat heartbeats\` lists them.`,
        );
      return;
    }
    if (options.within === undefined)
      throw usageError(
        "Say when the next call is due, as in --within 10m, or end the heartbeat with --done.",
      );
    const withinMs = parseWithinMs("--within", options.within);
    const { watched, warning } = await withDaemonTimeout(
      (await connect(daemon)).call("heartbeat", { to, name, withinMs }),
    );
    if (warning) warn(warning);
    if (watched === false)
      printNote("No other node is linked now, so nobody may report it if this node fails.");
  },
});
