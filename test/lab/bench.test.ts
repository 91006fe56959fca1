import { expect, test } from "vitest";
import { daemonRows } from "../../bench/fabric.js";
import { libraryRows } from "../../bench/library.js";
import { Machine } from "../../bench/setup/machine.js";
import { lab } from "../support/lab.js";

const plan = { rounds: 1, messages: 20_000, links: 1 };
const [a, b] = lab.guests;

async function expectFigures(rows, count: number) {
  const all = [];
  for await (const row of rows) all.push(row);
  expect(all).toHaveLength(count);
  for (const { what, ours, against } of all) {
    expect(
      [...ours, ...against.values].map((figure) => figure > 0),
      what,
    ).toEqual([true, true]);
  }
}

test("the library's rows give figures for both sides", () => expectFigures(libraryRows(a, b, plan, true), 3));

test("the daemons' rows give figures for RDMA, TCP and JetStream", async () => {
  const [here, there] = await Promise.all([a, b].map((guest) => Machine.on(guest, "/var/tmp")));
  await expectFigures(daemonRows([here, there], plan, true), 6);
});
