import { createHash } from "node:crypto";
import { homedir } from "node:os";
import { join } from "node:path";
import { connect, type Level } from "../../client/index.js";
import { usageError } from "../../command-line.js";
import { Bookmark } from "../../integrations/forward/bookmark.js";
import { execDestination } from "../../integrations/forward/exec.js";
import { Forwarder } from "../../integrations/forward/forwarder.js";
import { Selection } from "../../integrations/forward/selection.js";
import { limits } from "../../limits.js";
import { userStateHome } from "../../protocol/api/default-paths.js";
import { parseTarget } from "../../protocol/model/names.js";
import { quoted } from "../../text/display.js";
import { installForwarder, urlVariable } from "../forward/install.js";
import { readUrl } from "../forward/url.js";
import { defineCommand } from "../shared/command.js";
import { parseTimerMs, rejectCombination, rejectEmpty } from "../shared/option-values.js";
import { continueIfStdoutCloses, warn } from "../shared/output.js";
import { stopSignal } from "../shared/stop-signal.js";
import { withDaemonTimeout } from "../shared/timeouts.js";

const kinds = ["ntfy", "slack", "webhook", "exec"] as const;

function checkName(name: string | undefined): void {
  if (name === undefined || /^[a-z0-9][\w.-]{0,63}$/i.test(name)) return;
  throw usageError(
    `${quoted(name)} is not a forwarder's name. Use 1 to 64 letters, digits, dots, dashes or underscores.`,
  );
}

function checkTargets(targets: string[]): void {
  if (targets.length > limits.targetsPerSubscription)
    throw usageError(`One forwarder can take at most ${limits.targetsPerSubscription} targets.`);
  if (targets.some((target) => /^https?:/i.test(target)))
    throw usageError("A URL is not a target. Put --ntfy, --slack or --webhook before it.");
  targets.forEach(parseTarget);
}

export default defineCommand({
  operands: "[TARGET...]",
  details:
    "With no target, it forwards your direct messages and mentions. It starts with new messages, and after a restart it resumes where it stopped. " +
    "To keep a secret URL off the command line, write file:PATH or env:NAME in its place.",
  options: {
    ntfy: { value: "URL", help: "Publish to this ntfy topic." },
    slack: { value: "URL", help: "Post to this Slack-compatible webhook." },
    webhook: { value: "URL", help: "Post each message's JSON to this URL." },
    exec: { value: "COMMAND", help: "Run this through sh, with each message's JSON on stdin." },
    mentions: { help: "Forward your mentions in every conversation, as well as the targets." },
    level: { value: "info|warn|error", help: "Forward only messages of this level or a higher one." },
    "unread-for": { value: "T", help: "Wait this long, and forward only what you have not read by then." },
    digest: { help: "Turn a flood into digests for --webhook and --exec too." },
    name: { value: "NAME", help: "Keep the place under this name, so that it survives a change of options." },
    install: { help: "Write a systemd user unit that runs this forwarder, and exit." },
  },
  examples: [
    "rdma-chat forward --unread-for 2m --ntfy file:ntfy-url --install",
    "rdma-chat forward ops alerts --level error --slack env:SLACK_URL",
    "rdma-chat forward @alice --exec 'jq -r .text | mail -s job alice'",
  ],
  async run({ operands: targets, options, daemon }) {
    rejectCombination(options, ...kinds);
    const kind = kinds.find((each) => options[each] !== undefined);
    if (!kind) throw usageError("Say where to forward to, with --ntfy, --slack, --webhook or --exec.");
    const value = options[kind] ?? "";
    rejectEmpty(`--${kind}`, value);
    checkName(options.name);
    checkTargets(targets);
    const unreadFor = options["unread-for"];
    const unreadMs = unreadFor === undefined ? undefined : parseTimerMs("--unread-for", unreadFor, 0);
    const url = kind === "exec" ? null : await readUrl(kind, value);
    const wanted = {
      targets,
      mentions: options.mentions === true,
      level: (options.level ?? "info") as Level,
    };

    if (options.install) {
      const name = options.name ?? kind;
      const { install: _, ...rest } = { ...options, [kind]: url ? `env:${urlVariable}` : value };
      const words = Object.entries(rest)
        .filter(([option]) => !["socket", "server", "token-file"].includes(option))
        .map(([option, given]) => (given === true ? `--${option}` : `--${option}=${given}`));
      return installForwarder(name, [...words, "--", ...targets], url, daemon);
    }

    continueIfStdoutCloses();
    const destination =
      kind === "exec" || !url
        ? execDestination(value)
        : (await import("../../integrations/forward/services.js")).services[kind](url);
    const client = await connect(daemon);
    const selection = await withDaemonTimeout(Selection.create(client, wanted));
    const identity = JSON.stringify([wanted, url?.href ?? value, client.server ? null : client.socket]);
    const name =
      options.name ?? `${kind}-${createHash("sha256").update(identity).digest("hex").slice(0, 12)}`;
    const bookmark = new Bookmark(join(userStateHome(homedir()), "rdma-chat", `forward-${name}.json`));
    const digests = options.digest === true || kind === "ntfy" || kind === "slack";
    const forwarder = new Forwarder({
      client,
      selection,
      destination,
      bookmark,
      unreadMs,
      digests,
      log: warn,
    });
    await Promise.race([stopSignal().then(() => forwarder.stop()), forwarder.run()]);
  },
});
