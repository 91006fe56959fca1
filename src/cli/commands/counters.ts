import { setTimeout as sleep } from "node:timers/promises";
import { usageError } from "../../command-line.js";
import { noDeviceFault } from "../../fabric/doctor/access-faults.js";
import { counterDeltas, type PortSample, sampleCounters } from "../../fabric/inventory/counters.js";
import { type Port, readPorts } from "../../fabric/inventory/ports.js";
import { localMachine } from "../../fabric/inventory/sysfs.js";
import { quoted } from "../../text/display.js";
import { defineCommand, jsonOption } from "../shared/command.js";
import { type Column, portTitle, printCounters } from "../shared/counters-table.js";
import { flushed, print, printJson } from "../shared/output.js";
import { parseWatch, startFrame, watchOptions } from "../shared/watch.js";

/** More columns than this do not fit side by side. */
const columnsPerTable = 4;

interface Reading {
  total: PortSample;
  /** The increase since the previous reading, if the port existed then. */
  delta?: PortSample;
}

async function choosePorts(names: string[]): Promise<(port: Port) => boolean> {
  const ports = await readPorts();
  if (ports.length === 0) {
    const { cause, remedy } = await noDeviceFault(localMachine);
    throw new Error(`${cause}\n${remedy}`);
  }
  const hasName = (port: Port, name: string) => port.device === name || port.netdevs.includes(name);
  const unknown = names.find((name) => !ports.some((port) => hasName(port, name)));
  if (unknown === undefined) return (port) => names.length === 0 || names.some((name) => hasName(port, name));
  const known = new Set(ports.flatMap(({ device, netdevs }) => [device, ...netdevs]));
  throw usageError(
    `${quoted(unknown)} is not an RDMA device or interface. This machine has: ${[...known].join(", ")}.`,
  );
}

function printObjects(readings: Reading[], seconds: number | undefined, driver: boolean): void {
  const time = new Date().toISOString();
  for (const { total, delta } of readings) {
    const { raw, ...port } = total;
    const counters = port.counters.map((counter, index) => {
      if (seconds === undefined) return counter;
      const added = delta?.counters[index]?.value ?? null;
      return { ...counter, increase: added, perSecond: added === null ? null : added / seconds };
    });
    const driverCounters = Object.fromEntries([...raw].map(([name, value]) => [name, Number(value)]));
    printJson({ time, ...port, counters, ...(driver && { driver: driverCounters }) });
  }
}

function printTables(readings: Reading[], seconds: number | undefined, driver: boolean): void {
  const columns = readings.flatMap(({ total, delta }): Column[] => [
    { title: portTitle(total), sample: total },
    ...(seconds === undefined
      ? []
      : [{ title: "rate", sample: delta ?? counterDeltas({ ...total, raw: new Map() }, total), seconds }]),
  ]);
  if (columns.length === 0) print("The RDMA device is gone.");
  for (let index = 0; index < columns.length; index += columnsPerTable) {
    if (index > 0) print("");
    printCounters(columns.slice(index, index + columnsPerTable), { driver });
  }
}

export default defineCommand({
  operands: "[DEVICE...]",
  details:
    "The counters belong to the port, so they include every program's traffic. A counter that the adapter lacks is shown as n/a.",
  options: {
    ...watchOptions("1s"),
    all: { help: "Also show every counter of the driver, under the driver's name for it." },
    json: jsonOption,
  },
  localOnly: "it reads this machine's RDMA ports",
  examples: [
    "rdma-chat counters",
    "rdma-chat counters --watch mlx5_0",
    "rdma-chat counters --json | jq '.counters[] | select(.trouble and .value > 0)'",
  ],
  async run({ operands, options }) {
    const { intervalMs, readings: count } = parseWatch(options, "1s");
    const everything = options.all === true;
    const only = await choosePorts(operands);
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
        return { total, delta: earlier && counterDeltas(earlier, total) };
      });
      if (!options.json) startFrame(shown);
      show(readings, (nowMs - beforeMs) / 1000, everything);
      [before, beforeMs] = [now, nowMs];
      await flushed();
    }
  },
});
