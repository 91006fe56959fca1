import { connect, type Level } from "../../client/index.js";
import { splitSender } from "../../protocol/model/names.js";
import { usageError } from "../shared/arguments.js";
import { defineCommand } from "../shared/command.js";
import { report } from "../shared/output.js";
import { answered } from "../shared/timeouts.js";

/** The job's name comes first in the subject and may hold any word, so the last event in it counts. */
export function levelOf(subject: string): Level {
  const events = subject.matchAll(/ (Began|Ended|Failed|Requeued|Reached|Invalid dependency|Staged Out)\b/g);
  const event = Array.from(events).at(-1);
  const rest = event ? subject.slice(event.index + 1) : "";
  if (/^(Failed|Invalid)|\b(FAILED|TIMEOUT|OUT_OF_MEMORY|NODE_FAIL|BOOT_FAIL|DEADLINE)\b/.test(rest))
    return "error";
  return /^(Requeued|Reached)|\b(CANCELLED|PREEMPTED)\b/.test(rest) ? "warn" : "info";
}

/** A bare name is a user here, and so is the first half of a mail address. */
export function targetOf(recipient: string, nodes: string[]): string {
  // Slurm appends its MailDomain to whatever has no @.
  const { user, node } = splitSender(recipient);
  if (recipient.startsWith("@") || nodes.includes(node.toLowerCase())) return recipient;
  return user.startsWith("#") || user.endsWith(":") ? user : `@${user}`;
}

export default defineCommand({
  operands: "RECIPIENT...",
  details: "The program rdma-chat-mail is this command, for MailProg in slurm.conf. It never reads stdin.",
  options: { subject: { short: "s", value: "SUBJECT", help: "the text to send" } },
  examples: [
    "rdma-chat mail -s 'Slurm Job_id=42 Name=train Ended' alice",
    "rdma-chat mail -s 'backup done' '#ops,bob'",
  ],
  async run({ operands, options: { subject }, socket }) {
    if (!subject) throw usageError("There is no subject to send. Usage: rdma-chat-mail -s SUBJECT RECIPIENT");
    const recipients = operands.flatMap((list) => list.split(/[,\s]+/)).filter(Boolean);
    if (recipients.length === 0)
      throw usageError("There is no recipient. Usage: rdma-chat-mail -s SUBJECT RECIPIENT");
    const client = await connect({ socket });
    const { nodes } = await answered(client.call("nodes", {}));
    let status = 0;
    for (const to of new Set(recipients.map((recipient) => targetOf(recipient, nodes)))) {
      await answered(client.send(to, subject, { level: levelOf(subject) })).catch((error) => {
        status = report(error);
      });
    }
    return status;
  },
});
