import { createHash } from "node:crypto";
import { isNodeName } from "../../protocol/model/names.js";

/** One room, as one cluster shares it. */
export interface Share {
  /** The stream's name, and the first level of its subjects. */
  stream: string;
  cluster: string;
  /** With its #. */
  room: string;
}

/** One level of a subject. Dots, wildcards and all else that is not plain become %XX, byte by byte. */
export function tokenOf(name: string): string {
  return name.replace(/[^a-z0-9_-]+/g, (run) =>
    Buffer.from(run).toString("hex").toUpperCase().replace(/../g, "%$&"),
  );
}

export function ownSubject({ stream, room, cluster }: Share): string {
  return `${stream}.${tokenOf(room.slice(1))}.${tokenOf(cluster)}`;
}

export function roomSubjects({ stream, room }: Share): string {
  return `${stream}.${tokenOf(room.slice(1))}.*`;
}

/** Null unless the last level is a cluster's name in its one spelling: NATS permissions go by that spelling. */
export function clusterOf(subject: string): string | null {
  const token = subject.slice(subject.lastIndexOf(".") + 1);
  const name = token.replaceAll("%2E", ".");
  return isNodeName(name) && tokenOf(name) === token ? name : null;
}

/** The server makes a folder of this name, so it is short and plain. The hash keeps it unique. */
export function consumerName({ cluster, room }: Share): string {
  const plain = `${cluster}_${room.slice(1, 33)}`.replace(/[^a-z0-9_-]/g, "-");
  return `${plain}_${createHash("sha256").update(`${cluster} ${room}`).digest("hex").slice(0, 12)}`;
}
