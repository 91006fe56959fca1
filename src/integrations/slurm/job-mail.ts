// Turns the recipients with which Slurm calls its MailProg into targets.
import { splitSender } from "../../protocol/model/names.js";

/**
 * A bare name means a user here, not a room. Slurm appends its MailDomain to any recipient with no @,
 * so the part after the @ is dropped unless it names one of the `nodes`.
 */
export function targetOfRecipient(recipient: string, nodes: string[]): string {
  const { user, node } = splitSender(recipient);
  if (recipient.startsWith("@") || nodes.includes(node.toLowerCase())) return recipient;
  return user.startsWith("#") || user.endsWith(":") ? user : `@${user}`;
}

/** Asks the daemon for a target's usual spelling. Resolves to null if the daemon refuses the target. */
export type Resolve = (target: string) => Promise<string | null>;

/** Finds out which of the recipients name a node after their @, for a caller that may not list the nodes. */
export async function nodesOfRecipients(args: string[], resolve: Resolve): Promise<string[]> {
  const nodes: string[] = [];
  for (const recipient of args.flatMap((list) => list.split(/[,\s]+/))) {
    const target = /^[^#@].*@/.test(recipient) ? await resolve(recipient) : null;
    const node = splitSender(recipient).node.toLowerCase();
    if (target?.endsWith(`@${node}`) && !target.startsWith("@")) nodes.push(node);
  }
  return nodes;
}

/** Returns the target of a recipient that is a login with an @ or a space in it, or else null. */
async function targetOfLogin(recipient: string, nodes: string[], resolve: Resolve): Promise<string | null> {
  const target = targetOfRecipient(recipient, nodes);
  const whole = target !== recipient && recipient.includes("@") ? await resolve(recipient) : null;
  if (whole?.startsWith("@")) return whole;
  return target.includes(" ") ? resolve(target) : null;
}

/** Each argument may list several recipients, as `--mail-user=alice,bob` does. A space separates them too, except in a login. */
export async function targetsOfRecipients(
  args: string[],
  nodes: string[],
  resolve: Resolve,
): Promise<string[]> {
  const targets = new Set<string>();
  for (const item of args.flatMap((list) => list.split(","))) {
    const words = item.split(/\s+/).filter(Boolean);
    const login = words.length > 1 ? await targetOfLogin(item.trim(), nodes, resolve) : null;
    if (login !== null) targets.add(login);
    else
      for (const word of words)
        targets.add((await targetOfLogin(word, nodes, resolve)) ?? targetOfRecipient(word, nodes));
  }
  return [...targets];
}
