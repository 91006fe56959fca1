// How long the mentions view takes to open, from the key to the screen, in a large store and in a tenth of it.
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { connect } from "../../src/client/index.js";
import { Pty } from "../../test/support/pty.js";
import { interleave } from "../rounds.js";
import type { Row } from "../table.js";
import type { HostFixtures } from "./fixtures.js";
import { Pair } from "./pair.js";

const chatBin = fileURLToPath(new URL("../../../bin/rdma-chat.js", import.meta.url));
const f3 = "\x1bOR";
/** These do not fill a page, so the daemon has to look through the whole store. */
const mentions = 10;
const pressesPerRound = 9;
/** The daemon's query worker has ended by then. */
const idleMs = 21_000;

async function filled(fixtures: HostFixtures, messages: number): Promise<Pair> {
  const pair = await Pair.start(fixtures.machine);
  const [sender, reader] = [
    await connect({ socket: pair.from.socket }),
    await connect({ socket: pair.to.socket }),
  ];
  const { user } = await reader.call("status", {});
  await reader.call("highlight", { add: ["NCCL", "rack 4", "Xid"] });
  for (let sent = 1; sent <= mentions; sent++) {
    await sender.send("#questions", `${user}, this is question ${sent}.`, { wait: true });
    await pair.fillTo(Math.round((messages * sent) / mentions));
  }
  sender.close();
  reader.close();
  return pair;
}

async function openWindow({ to }: Pair): Promise<Pty> {
  const pty = new Pty([process.execPath, chatBin, "--socket", to.socket], { env: process.env });
  await pty.shown(() => pty.screen.text.includes("#general>"));
  return pty;
}

async function openMs(pty: Pty): Promise<number> {
  const pressedAt = performance.now();
  pty.write(f3);
  await pty.shown(() => pty.screen.text.includes("this is question 1."));
  const ms = performance.now() - pressedAt;
  pty.write(f3);
  await pty.shown(() => !pty.screen.text.includes("Mentions"));
  return ms;
}

async function medianOpenMs(pty: Pty): Promise<number> {
  const times: number[] = [];
  while (times.length < pressesPerRound) times.push(await sleep(50).then(() => openMs(pty)));
  return times.sort((a, b) => a - b)[pressesPerRound >> 1] ?? 0;
}

export async function* mentionRows(fixtures: HostFixtures): AsyncIterable<Row> {
  const { rounds, messages } = fixtures.plan;
  const few = Math.round(messages / 10);
  const pairs = [await filled(fixtures, messages), await filled(fixtures, few)];
  const [large, small] = (await Promise.all(pairs.map(openWindow))) as [Pty, Pty];
  const rowOf = (what: string, times: { large: number[]; small: number[] }): Row => ({
    what: `${what}, ${messages.toLocaleString("en-US")} stored`,
    unit: "ms",
    ours: times.large,
    against: { name: `${few.toLocaleString("en-US")} stored`, values: times.small },
    target: { atMost: 2 },
  });
  try {
    const cold = { large: [] as number[], small: [] as number[] };
    // A single round is only a trial of the benchmark itself, so it does not wait.
    for (let round = 0; round < rounds; round++) {
      await sleep(rounds > 1 ? idleMs : 0);
      cold.large.push(await openMs(large));
      cold.small.push(await openMs(small));
    }
    yield rowOf("the mentions view opens on an idle daemon", cold);
    yield rowOf(
      "it opens again",
      await interleave(rounds, { large: () => medianOpenMs(large), small: () => medianOpenMs(small) }),
    );
  } finally {
    await Promise.all([large.hangUp(), small.hangUp()]);
  }
  await Promise.all(pairs.map((pair) => pair.stop()));
}
