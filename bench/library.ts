// The library's streams against perftest, interleaved between the same two nodes.
import type { Guest } from "../lab/guest.js";
import type { Request } from "./library-peer.js";
import { interleave, type Plan, scaled } from "./rounds.js";
import type { Row, Target } from "./table.js";

interface Case extends Request {
  what: string;
  unit: string;
  /** From perftest's and the peer's figure, which is microseconds or messages a second, to `unit`. */
  scale: number;
  perftest: string;
  perftestCount: number;
  target: Target;
}

const CASES: Case[] = [
  {
    what: "64 B ping-pong, half a round trip",
    unit: "µs",
    scale: 1,
    kind: "latency",
    sizeBytes: 64,
    count: 2000,
    perftest: "ib_send_lat -R -e -s 64",
    perftestCount: 2000,
    target: { atMost: 1.15 },
  },
  {
    what: "64 B writes",
    unit: "writes/s",
    scale: 1,
    kind: "rate",
    sizeBytes: 64,
    count: 100_000,
    perftest: "ib_send_bw -R -s 64",
    perftestCount: 10_000,
    target: { atLeast: 5 },
  },
  {
    what: "64 KiB writes",
    unit: "MB/s",
    scale: 65_536 / 1e6,
    kind: "rate",
    sizeBytes: 65_536,
    count: 300,
    perftest: "ib_send_bw -R -s 65536",
    perftestCount: 300,
    target: { atLeast: 0.8 },
  },
];

/** V8 needs a few runs before it has compiled the hot paths. */
const WARM_UP_ROUNDS = 2;

async function runPerftest(client: Guest, server: Guest, row: Case, tries = 5): Promise<number> {
  const command = `${row.perftest} -F -n ${row.perftestCount} -p ${server.port}`;
  const listener = await server.spawn(command);
  await server.run(`until rdma resource show cm_id | grep -q 'LISTEN.*:${server.port} '; do sleep 0.1; done`);
  const { status, stdout: output, stderr } = await client.exec(`${command} ${server.address}`);
  if (status !== 0) {
    await server.exec(`kill -s KILL ${listener.pid}`);
    await listener.finished();
    // With -R perftest connects twice, and its client can come before the server listens again.
    if (tries > 1 && (output + stderr).includes("REJECTED"))
      return runPerftest(client, server, row, tries - 1);
    throw new Error(`${command} failed:\n${output}${stderr}`);
  }
  await listener.finished();
  // The fifth column is the typical latency in one table, and millions of messages a second in the other.
  const figure = Number(output.match(/^ *\d+ +\d+ +[\d.]+\s+[\d.]+\s+([\d.]+)/m)?.[1]);
  if (!(figure > 0)) throw new Error(`${command} printed no result:\n${output}`);
  return row.kind === "latency" ? figure : figure * 1e6;
}

export async function* libraryRows(
  client: Guest,
  server: Guest,
  plan: Plan,
  emulated: boolean,
): AsyncIterable<Row> {
  const peer = "exec node dist/bench/library-peer.js";
  const serving = await server.spawn(`${peer} serve ${server.address}`);
  const [, port] = await serving.waitFor(/port (\d+)\n/);
  const driving = await client.spawn(`${peer} drive ${server.address} ${port}`);
  let requests = 0;
  const runOurs = async ({ kind, sizeBytes, count }: Case) => {
    driving.write(`${JSON.stringify({ kind, sizeBytes, count })}\n`);
    return Number((await driving.waitFor(new RegExp(`result ${++requests} (\\S+)\n`)))[1]);
  };
  // An adapter would be through the lab's counts in a few milliseconds.
  const sized = (count: number) => scaled(plan, emulated ? count : 50 * count);
  const cases = CASES.map((row) => ({
    ...row,
    count: sized(row.count),
    perftestCount: sized(row.perftestCount),
  }));
  for (let round = 0; round < WARM_UP_ROUNDS; round++) for (const row of cases) await runOurs(row);
  // Code that runs once a message is optimised last: the ping-pong keeps getting faster for 8,000 round trips.
  for (let round = 0; round < WARM_UP_ROUNDS; round++) await runOurs(cases[0] as Case);
  for (const row of cases) {
    const { what, unit, scale, perftest, target } = row;
    const { ours, theirs } = await interleave(plan.rounds, {
      theirs: async () => scale * (await runPerftest(client, server, row)),
      ours: async () => scale * (await runOurs(row)),
    });
    yield {
      what: `library, ${what}`,
      unit,
      ours,
      against: { name: `\`${perftest}\``, values: theirs },
      target,
    };
  }
  driving.end();
  serving.end();
}
