// Times the packet-level model on leaf-spine fabrics. It exits 1 if a target is missed.
import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { builtIn } from "../src/fabric/model/built-in.js";
import { modes } from "../src/fabric/model/modes.js";
import { inMode, type ModeName, modeNames } from "../src/fabric/model/scenario.js";
import { Simulation } from "../src/fabric/model/simulation.js";
import { interleave } from "./rounds.js";
import { formatRow, type Row, summarise, tableHead } from "./table.js";

interface Cost {
  cpuSeconds: number;
  millionsPerSecond: number;
  peakMiB: number;
}

const rounds = 3;

/** The time includes building the fabric and compiling the code, on every thread. It leaves out Node's own start. */
function measureHere(mode: ModeName, hosts: number, flows: number): Cost {
  const before = process.cpuUsage();
  const { counters, unfinished } = new Simulation(
    inMode(builtIn["leaf-spine"].make({ hosts, flows }, 1), mode),
    1,
  ).run();
  if (unfinished.length > 0) throw new Error("Some flows did not finish.");
  const { user, system } = process.cpuUsage(before);
  const peakMiB = process.resourceUsage().maxRSS / 1024;
  return {
    cpuSeconds: (user + system) / 1e6,
    millionsPerSecond: counters.linkTransmissions / (user + system),
    peakMiB,
  };
}

/** Each run has a process of its own, as it has for a user. */
async function measure(...values: Parameters<typeof measureHere>): Promise<Cost> {
  const program = fileURLToPath(import.meta.url);
  return JSON.parse(execFileSync(process.execPath, [program, ...values.map(String)], { encoding: "utf8" }));
}

async function* rowsFor(mode: ModeName): AsyncIterable<Row> {
  const { title } = modes[mode];
  const costs = await interleave(rounds, {
    200: () => measure(mode, 16, 200),
    2000: () => measure(mode, 16, 2000),
    20000: () => measure(mode, 16, 20_000),
  });
  const figures = (flows: keyof typeof costs, key: keyof Cost) => costs[flows].map((cost) => cost[key]);
  for (const flows of ["200", "2000"] as const) {
    const what = `${title}, ${Number(flows).toLocaleString("en-US")} flows`;
    yield {
      what,
      unit: "million transmissions a CPU second",
      ours: figures(flows, "millionsPerSecond"),
      target: { atLeast: 3 },
    };
  }
  for (const [key, unit, atMost] of [
    ["cpuSeconds", "s", 12],
    ["peakMiB", "MiB", 2],
  ] as const) {
    const against = { name: "2,000 flows", values: figures("2000", key) };
    yield { what: `${title}, 20,000 flows`, unit, ours: figures("20000", key), against, target: { atMost } };
  }
  const { peakMiB, millionsPerSecond } = await measure(mode, 1024, 8192);
  yield { what: `${title}, 1,024 hosts`, unit: "MiB", ours: [peakMiB], target: { atMost: 1024 } };
  yield {
    what: `${title}, 1,024 hosts`,
    unit: "million transmissions a CPU second",
    ours: [millionsPerSecond],
  };
}

const [mode, hosts, flows] = process.argv.slice(2);
if (mode) console.log(JSON.stringify(measureHere(mode as ModeName, Number(hosts), Number(flows))));
else {
  console.log(
    `\nThe packet-level model, on a leaf-spine fabric of 16 hosts unless it says otherwise.\n\n${tableHead}`,
  );
  for (const name of modeNames) {
    for await (const row of rowsFor(name)) {
      const summary = summarise(row);
      console.log(formatRow(summary));
      if (summary.met === false) process.exitCode = 1;
    }
  }
}
