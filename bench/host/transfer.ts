// Chat on a link that is carrying a file in the same direction.
import { randomBytes } from "node:crypto";
import { connect } from "../../src/client/index.js";
import { interleave, pluck, scaled } from "../rounds.js";
import type { Row } from "../table.js";
import type { HostFixtures } from "./fixtures.js";
import { Pair } from "./pair.js";

const chunkBytes = 64 * 1024;

function* randomChunks(count: number): Iterable<Buffer> {
  for (let made = 0; made < count; made++) yield randomBytes(chunkBytes);
}

export async function* transferRows(fixtures: HostFixtures): AsyncIterable<Row> {
  const [count, chunks] = [scaled(fixtures.plan, 500), scaled(fixtures.plan, 2048)];
  const pair = await Pair.start(fixtures.machine);
  const { sender } = pair.route;
  const [from, to] = [await connect({ socket: pair.from.socket }), await connect({ socket: pair.to.socket })];

  async function duringTransfer() {
    const upload = await from.upload(randomChunks(chunks));
    const { id } = await from.send("#files", "a file", { file: { upload, name: "random" } });
    // The other node has heard of the file once it has a later message.
    await sender.latency(1);
    const began = performance.now();
    let seconds = 0;
    const fetch = async () => {
      while (!(await to.call("file.fetch", { id })).done);
      seconds = (performance.now() - began) / 1000;
    };
    const [, times] = await Promise.all([fetch(), sender.latency(1, () => seconds === 0)]);
    return { ...times, rate: (chunks * chunkBytes) / 1e6 / seconds };
  }

  await sender.latency(4 * count);
  const sides = { busy: duringTransfer, quiet: () => sender.latency(count) };
  const { busy, quiet } = await interleave(fixtures.plan.rounds, sides);
  from.close();
  to.close();
  await pair.stop();
  for (const rank of ["p50", "p99"] as const) {
    const against = { name: "with none", values: pluck(quiet, rank) };
    const row = {
      what: `one way during a file transfer, ${rank}`,
      unit: "µs",
      ours: pluck(busy, rank),
      against,
    };
    yield rank === "p99" ? { ...row, target: { atMost: 3 } } : row;
  }
  yield { what: "the file meanwhile", unit: "MB/s", ours: pluck(busy, "rate") };
}
