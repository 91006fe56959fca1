// The library's streams against perftest, interleaved between the same two nodes.
// By itself, `node dist/bench/library.js [ROUNDS]` boots a lab and prints the table.
import { fileURLToPath } from "node:url";
import type { Guest } from "../lab/guest.js";
import { startLab } from "../lab/lab.js";
import type { Request } from "./library-peer.js";

interface Row extends Request {
  what: string;
  unit: string;
  /** From perftest's and the peer's figure, which is microseconds or messages a second, to `unit`. */
  scale: number;
  perftest: string;
  perftestCount: number;
  target: { atMost: number } | { atLeast: number };
}

/** One figure a round for each side. */
export interface LibraryResult extends Pick<Row, "what" | "unit" | "perftest" | "target"> {
  ours: number[];
  theirs: number[];
}

const ROWS: Row[] = [
  {
    what: "64 B ping-pong, half a round trip",
    unit: "µs",
    scale: 1,
    kind: "latency",
    sizeBytes: 64,
    count: 2000,
    perftest: "ib_send_lat -R -e -s 64",
    perftestCount: 2000,
    target: { atMost: 1.5 },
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

async function runPerftest(client: Guest, server: Guest, row: Row): Promise<number> {
  const command = `${row.perftest} -F -n ${row.perftestCount} -p ${server.port}`;
  const listener = await server.spawn(command);
  await server.run(`until rdma resource show cm_id | grep -q 'LISTEN.*:${server.port} '; do sleep 0.1; done`);
  const output = await client.run(`${command} ${server.address}`);
  await listener.finished();
  // The fifth column is the typical latency in one table, and millions of messages a second in the other.
  const figure = Number(output.match(/^ *\d+ +\d+ +[\d.]+\s+[\d.]+\s+([\d.]+)/m)?.[1]);
  if (!(figure > 0)) throw new Error(`${command} printed no result:\n${output}`);
  return row.kind === "latency" ? figure : figure * 1e6;
}

export async function benchLibrary(client: Guest, server: Guest, rounds = 5): Promise<LibraryResult[]> {
  const peer = "exec node dist/bench/library-peer.js";
  const serving = await server.spawn(`${peer} serve ${server.address}`);
  const [, port] = await serving.waitFor(/port (\d+)\n/);
  const driving = await client.spawn(`${peer} drive ${server.address} ${port}`);
  let asked = 0;
  const runOurs = async ({ kind, sizeBytes, count }: Row) => {
    driving.write(`${JSON.stringify({ kind, sizeBytes, count })}\n`);
    return Number((await driving.waitFor(new RegExp(`result ${++asked} (\\S+)\n`)))[1]);
  };
  try {
    for (let round = 0; round < WARM_UP_ROUNDS; round++) for (const row of ROWS) await runOurs(row);
    const results = ROWS.map((row) => ({ ...row, ours: [] as number[], theirs: [] as number[] }));
    for (let round = 0; round < rounds; round++) {
      for (const row of results) {
        row.theirs.push(row.scale * (await runPerftest(client, server, row)));
        row.ours.push(row.scale * (await runOurs(row)));
      }
    }
    return results;
  } finally {
    driving.end();
    serving.end();
  }
}

const median = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1] as number;
const spread = (values: number[], digits: number) =>
  `${median(values).toFixed(digits)} (${Math.min(...values).toFixed(digits)} to ${Math.max(...values).toFixed(digits)})`;

function print({ what, unit, perftest, target, ours, theirs }: LibraryResult): void {
  const ratios = ours.map((value, round) => value / (theirs[round] as number));
  const [goal, met] =
    "atMost" in target
      ? [`at most ${target.atMost}`, median(ratios) <= target.atMost]
      : [`at least ${target.atLeast}`, median(ratios) >= target.atLeast];
  console.log(`${what}: ${spread(ours, 1)} ${unit}; ${perftest}: ${spread(theirs, 1)}`);
  console.log(`  ratio ${spread(ratios, 2)}, target ${goal}: ${met ? "met" : "MISSED"}`);
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const lab = await startLab({ guests: 2 });
  try {
    const [client, server] = lab.guests as [Guest, Guest];
    console.log("Emulated Soft-RoCE; medians, with the lowest and highest round.");
    (await benchLibrary(client, server, Number(process.argv[2] ?? 5))).forEach(print);
  } finally {
    await lab.stop();
  }
}
