import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { tryLock } from "../../src/lock.js";
import { Program } from "../support/program.js";

test("a lock has one holder, until it is released", async () => {
  const name = randomUUID();
  const lock = await tryLock(name);
  expect(await tryLock(name)).toBeNull();
  lock.release();
  const again = await tryLock(name);
  expect(again).not.toBeNull();
  again.release();
});

test("another process's lock holds until that process is killed", async () => {
  const name = randomUUID();
  const script = `await (await import("./dist/src/lock.js")).tryLock("${name}");
    console.log("held");
    setInterval(() => {}, 1000);`;
  const holder = new Program(process.execPath, ["--input-type=module", "--eval", script]);
  await holder.waitFor(/held/);
  expect(await tryLock(name)).toBeNull();
  holder.signal("SIGKILL");
  await holder.exited;
  const lock = await tryLock(name);
  expect(lock).not.toBeNull();
  lock.release();
});

test("the kernel sees the same name under every version of Node", async () => {
  const name = randomUUID();
  const lock = await tryLock(name);
  const names = readFileSync("/proc/net/unix", "latin1").split(/\s/);
  lock.release();
  expect(names.filter((seen) => seen.includes(name))).toEqual([`@rdma-chat-${name}`.padEnd(108, ".")]);
});
