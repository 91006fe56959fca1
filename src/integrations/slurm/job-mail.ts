// Turns the arguments with which Slurm calls its MailProg into a level and targets.
import type { Level } from "../../client/index.js";
import { splitSender } from "../../protocol/model/names.js";

const eventPattern = / (Began|Ended|Failed|Requeued|Reached|Invalid dependency|Staged Out)\b/g;
const errorPattern = /^(Failed|Invalid)|\b(FAILED|TIMEOUT|OUT_OF_MEMORY|NODE_FAIL|BOOT_FAIL|DEADLINE)\b/;
const warningPattern = /^(Requeued|Reached)|\b(CANCELLED|PREEMPTED)\b/;

export function levelOfSubject(subject: string): Level {
  // The job's name comes first and may contain any word, so only the last event in the subject counts.
  const event = Array.from(subject.matchAll(eventPattern)).at(-1);
  const outcome = event ? subject.slice(event.index + 1) : "";
  if (errorPattern.test(outcome)) return "error";
  return warningPattern.test(outcome) ? "warn" : "info";
}

/** Each argument may list several recipients, as `--mail-user=alice,bob` does. */
export function splitRecipients(args: string[]): string[] {
  return args.flatMap((list) => list.split(/[,\s]+/)).filter(Boolean);
}

/**
 * A bare name means a user here, not a room. Slurm appends its MailDomain to any recipient with no @,
 * so the part after the @ is dropped unless it names one of the `nodes`.
 */
export function targetOfRecipient(recipient: string, nodes: string[]): string {
  const { user, node } = splitSender(recipient);
  if (recipient.startsWith("@") || nodes.includes(node.toLowerCase())) return recipient;
  return user.startsWith("#") || user.endsWith(":") ? user : `@${user}`;
}
