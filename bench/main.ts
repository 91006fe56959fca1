// `npm run bench`. docs/performance.md gives the method.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import type { Guest } from "../lab/guest.js";
import { startLab } from "../lab/lab.js";
import { messageOf } from "../src/errors.js";
import { daemonRows } from "./fabric.js";
import { fileRows } from "./host/file.js";
import { HostFixtures } from "./host/fixtures.js";
import { mentionRows } from "./host/mentions.js";
import { progressRows } from "./host/progress.js";
import { latencyRows, rateRows } from "./host/speed.js";
import { fanOutRows, idleRows } from "./host/star.js";
import { catchUpRows, growthRows, startRows } from "./host/store.js";
import { transferRows } from "./host/transfer.js";
import { libraryRows } from "./library.js";
import { noisyRows } from "./load/noisy.js";
import { tenfoldRows } from "./load/tenfold.js";
import { tokenRows } from "./load/tokens.js";
import { groups, type Options, parseOptions, usage } from "./options.js";
import { hostAt, Machine } from "./setup/machine.js";
import { formatRow, type Row, summarise, tableHead } from "./table.js";

const hostRows = {
  latency: latencyRows,
  rate: rateRows,
  growth: growthRows,
  start: startRows,
  "catch-up": catchUpRows,
  idle: idleRows,
  "fan-out": fanOutRows,
  file: fileRows,
  transfer: transferRows,
  mentions: mentionRows,
  progress: progressRows,
};
const loadRows = { noisy: noisyRows, tenfold: tenfoldRows, tokens: tokenRows };
const programs = { send: "send-startup.js", ui: "ui.js", sweep: "sweep.js", model: "model.js" };

const cleanups: (() => Promise<void>)[] = [];
let missed = false;
let exiting = false;

async function cleanUp(): Promise<void> {
  for (let end = cleanups.pop(); end; end = cleanups.pop())
    await end().catch((error) => console.error(messageOf(error)));
}

/** Servers do not end with this process, least of all those on other hosts. */
async function exit(status: number, reason?: unknown): Promise<void> {
  if (exiting) return;
  exiting = true;
  if (reason) console.error(`bench: ${messageOf(reason)}`);
  await cleanUp();
  process.exit(status);
}

async function machineOn(guest: Guest, { dir }: Options): Promise<Machine> {
  const machine = await Machine.on(guest, dir);
  cleanups.push(() => machine.close());
  return machine;
}

async function printHead(where: string, machine: Machine, { json }: Options): Promise<void> {
  const spread = "Medians of the rounds, with the lowest and highest.";
  if (!json) console.log(`\n${where}: ${await machine.describe()}. ${spread}\n\n${tableHead}`);
}

async function printRows(name: string, where: string, rows: AsyncIterable<Row>, { json }: Options) {
  for await (const row of rows) {
    const summary = summarise(row);
    missed ||= summary.met === false;
    console.log(json ? JSON.stringify({ row: name, where, ...summary }) : formatRow(summary));
  }
}

async function onThisHost(options: Options): Promise<void> {
  const names = groups.host.filter((name) => options.names.has(name));
  if (names.length === 0) return;
  const fixtures = new HostFixtures(await machineOn(hostAt(), options), options.plan);
  await printHead("This host, over TCP loopback", fixtures.machine, options);
  for (const name of names) await printRows(name, "host", hostRows[name](fixtures), options);
  await fixtures.close();
  await cleanUp();
}

async function underLoad(options: Options): Promise<void> {
  const titles = { noisy: "Noisy neighbour", tenfold: "Growth", tokens: "Many tokens" };
  for (const name of groups.load.filter((name) => options.names.has(name))) {
    const machine = await machineOn(hostAt(), options);
    await printHead(`${titles[name]}, on this host`, machine, options);
    await printRows(name, "host", loadRows[name](machine, options.plan, options.only), options);
    await cleanUp();
  }
}

async function twoGuests({ hosts }: Options): Promise<Guest[]> {
  if (hosts.length > 0)
    return hosts.map(({ ssh, address }) => hostAt(address, ["ssh", "-o", "BatchMode=yes", ssh]));
  const lab = await startLab({ guests: 2 });
  cleanups.push(lab.stop);
  return lab.guests;
}

async function onTwoMachines(options: Options): Promise<void> {
  const { names, hosts, plan } = options;
  if (!groups.lab.some((name) => names.has(name))) return;
  const emulated = hosts.length === 0;
  const [first, second] = (await twoGuests(options)) as [Guest, Guest];
  const [here, there] = [await machineOn(first, options), await machineOn(second, options)];
  const where = emulated ? "emulated" : "two hosts";
  await printHead(emulated ? "Two emulated guests, over Soft-RoCE" : "Two hosts", here, options);
  if (names.has("library"))
    await printRows("library", where, libraryRows(first, second, plan, emulated), options);
  if (names.has("daemons"))
    await printRows("daemons", where, daemonRows([here, there], plan, emulated), options);
  await cleanUp();
}

/** These print reports of their own, and exit 1 for a missed target. */
async function runPrograms({ names, json }: Options): Promise<void> {
  for (const name of groups.programs.filter((name) => names.has(name))) {
    const program = fileURLToPath(new URL(programs[name], import.meta.url));
    const child = spawn(process.execPath, [program], { stdio: ["ignore", json ? 2 : 1, 2] });
    const [status] = await once(child, "exit");
    missed ||= status !== 0;
  }
}

process.on("uncaughtException", (error) => void exit(2, error));
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => void exit(2));
const options = parseOptions(process.argv.slice(2));
if (options.help) console.log(usage);
else for (const part of [onThisHost, underLoad, onTwoMachines, runPrograms]) await part(options);
await exit(missed ? 1 : 0);
