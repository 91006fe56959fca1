// The daemon knows a user by the uid that connected, so these benchmarks run as root and connect as others.
import { type Client, connect } from "../../src/client/index.js";

export const canActAsOthers = process.getuid?.() === 0;

/** These uids need no account. */
export const uidOf = (user: number) => 54_000 + user;

/** Nothing else may use the file system or connect until this resolves, because the whole process changes its user. */
export async function connectAs(user: number, socket: string): Promise<Client> {
  process.seteuid?.(uidOf(user));
  return connect({ socket }).finally(() => process.seteuid?.(0));
}

/** Calls `run` with each number below `count`, with several calls in flight. */
export async function inParallel(count: number, width: number, run: (index: number) => Promise<unknown>) {
  let next = 0;
  const work = async () => {
    while (next < count) await run(next++);
  };
  await Promise.all(Array.from({ length: width }, work));
}

export function expectCount(what: string, found: number, expected: number): void {
  if (found !== expected) throw new Error(`There are ${found} ${what}, and there should be ${expected}.`);
}
