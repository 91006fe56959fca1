import { setTimeout as sleep } from "node:timers/promises";
import { noDeviceFault } from "../../fabric/doctor/access-faults.js";
import { counterDeltas, type PortSample, sampleCounters } from "../../fabric/inventory/counters.js";
import { type Port, readPorts } from "../../fabric/inventory/ports.js";
import { localMachine } from "../../fabric/inventory/sysfs.js";
import { quoted } from "../../text/display.js";
import { parseWhole, usageError } from "../shared/arguments.js";
import { defineCommand, jsonOption } from "../shared/command.js";
import { type Column, portTitle, printCounters } from "../shared/counters-table.js";
import { parsePeriodMs } from "../shared/fabric-options.js";
import { flushed, onTerminal, print, printJson, writeBytes } from "../shared/output.js";

/** More ports than this do not fit side by side. */
const COLUMNS_PER_TABLE = 4;
const CLEAR_SCREEN = Buffer.from("\x1b[H\x1b[J");

interface Reading {
  total: PortSample;
  /** Since the reading before, if the port was there then. */
  risen?: PortSample;
}

function choosePorts(names: string[]): (port: Port) => boolean {
  const ports = readPorts();
  if (ports.length === 0) {
    const { cause, remedy } = noDeviceFault(localMachine);
    throw new Error(`${cause}\n${remedy}`);
  }
  const isCalled = (port: Port, name: string) => port.device === name || port.netdevs.includes(name);
  const unknown = names.find((name) => !ports.some((port) => isCalled(port, name)));
  if (unknown === undefined)
    return (port) => names.length === 0 || names.some((name) => isCalled(port, name));
  const known = new Set(ports.flatMap(({ device, netdevs }) => [device, ...netdevs]));
  throw usageError(
    `${quoted(unknown)} is no RDMA device or interface. This machine has: ${[...known].join(", ")}.`,
  );
}

function printObjects(readings: Reading[], seconds: number | undefined, driver: boolean): void {
  const time = new Date().toISOString();
  for (const { total, risen } of readings) {
    const { raw, ...port } = total;
    const counters = port.counters.map((counter, at) => {
      if (seconds === undefined) return counter;
      const rise = risen?.counters[at]?.value ?? null;
      return { ...counter, increase: rise, perSecond: rise === null ? null : rise / seconds };
    });
    const own = Object.fromEntries([...raw].map(([name, value]) => [name, Number(value)]));
    printJson({ time, ...port, counters, ...(driver && { driver: own }) });
  }
}

function printTables(readings: Reading[], seconds: number | undefined, driver: boolean): void {
  const columns = readings.flatMap(({ total, risen }): Column[] => [
    { title: portTitle(total), sample: total },
    ...(seconds === undefined
      ? []
      : [{ title: "rate", sample: risen ?? counterDeltas({ ...total, raw: new Map() }, total), seconds }]),
  ]);
  if (columns.length === 0) print("The RDMA device is gone.");
  for (let at = 0; at < columns.length; at += COLUMNS_PER_TABLE) {
    if (at > 0) print("");
    printCounters(columns.slice(at, at + COLUMNS_PER_TABLE), { driver });
  }
}

export default defineCommand({
  operands: "[DEVICE...]",
  details:
    "The counters belong to the port, so they count every program's traffic. n/a: the adapter has no such counter.",
  options: {
    watch: { short: "w", help: "keep showing them, with rates" },
    interval: { value: "T", help: "with --watch: how often (default: 1s)" },
    count: { value: "N", short: "c", help: "with --watch: stop after N readings" },
    all: { help: "add every counter of the driver, under its own name" },
    json: jsonOption,
  },
  examples: [
    "rdma-chat counters",
    "rdma-chat counters --watch mlx5_0",
    "rdma-chat counters --json | jq '.counters[] | select(.trouble and .value > 0)'",
  ],
  async run({ operands, options }) {
    const needless = (["interval", "count"] as const).find((name) => options[name] !== undefined);
    if (needless && !options.watch) throw usageError(`--${needless} needs --watch.`);
    const intervalMs = parsePeriodMs("--interval", options.interval ?? "1s", 100);
    const count =
      options.count === undefined ? Number.POSITIVE_INFINITY : parseWhole("--count", options.count, 1);
    const everything = options.all === true;
    const only = choosePorts(operands);
    const show = options.json ? printObjects : printTables;

    let beforeMs = performance.now();
    let before = await sampleCounters({ filter: only, allDriverCounters: everything });
    if (!options.watch)
      return show(
        before.map((total) => ({ total })),
        undefined,
        everything,
      );
    for (let shown = 0; shown < count; shown++) {
      await sleep(Math.max(0, beforeMs + intervalMs - performance.now()));
      const nowMs = performance.now();
      const now = await sampleCounters({ filter: only, allDriverCounters: everything });
      const readings = now.map((total) => {
        const earlier = before.find(({ device, port }) => device === total.device && port === total.port);
        return { total, risen: earlier && counterDeltas(earlier, total) };
      });
      if (!options.json) {
        if (onTerminal() && process.env.TERM !== "dumb") writeBytes(CLEAR_SCREEN);
        else if (shown > 0) print("");
        print(new Date().toISOString());
      }
      show(readings, (nowMs - beforeMs) / 1000, everything);
      [before, beforeMs] = [now, nowMs];
      await flushed();
    }
  },
});
