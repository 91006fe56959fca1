import { createHash } from "node:crypto";
import { isNodeName } from "../../protocol/model/names.js";

/** A room that this cluster shares through a stream. */
export interface SharedRoom {
  /** The stream's name, which is also the first level of its subjects. */
  stream: string;
  cluster: string;
  /** The room's name, including its #. */
  room: string;
}

/** Encodes a name as one level of a subject. Each byte of a dot, wildcard or other special character becomes %XX. */
export function tokenOf(name: string): string {
  return name.replace(/[^a-z0-9_-]+/g, (run) =>
    Buffer.from(run).toString("hex").toUpperCase().replace(/../g, "%$&"),
  );
}

export function ownSubject({ stream, room, cluster }: SharedRoom): string {
  return `${stream}.${tokenOf(room.slice(1))}.${tokenOf(cluster)}`;
}

export function roomSubjects({ stream, room }: SharedRoom): string {
  return `${stream}.${tokenOf(room.slice(1))}.*`;
}

/** Whether a pattern with NATS's wildcards `*` and `>` includes the subject. */
export function matchesSubject(pattern: string, subject: string): boolean {
  const [wanted, levels] = [pattern.split("."), subject.split(".")];
  const hasLength = wanted.at(-1) === ">" ? levels.length >= wanted.length : levels.length === wanted.length;
  return hasLength && wanted.every((level, index) => ["*", ">", levels[index]].includes(level));
}

/**
 * Returns the cluster that a subject's last level names, or null. Only the canonical spelling is accepted,
 * because NATS permissions match on the spelling, and a second one would get around them.
 */
export function clusterOf(subject: string): string | null {
  const token = subject.slice(subject.lastIndexOf(".") + 1);
  const name = token.replaceAll("%2E", ".");
  return isNodeName(name) && tokenOf(name) === token ? name : null;
}

/** The server creates a folder with this name, so it must be short and plain. The hash keeps it unique. */
export function consumerName({ cluster, room }: SharedRoom): string {
  const plain = `${cluster}_${room.slice(1, 33)}`.replace(/[^a-z0-9_-]/g, "-");
  return `${plain}_${createHash("sha256").update(`${cluster} ${room}`).digest("hex").slice(0, 12)}`;
}
