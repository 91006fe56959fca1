// `demo --between` runs two daemons on two local RDMA addresses, and shows what their ports counted.
import { randomBytes } from "node:crypto";
import { isIP, SocketAddress } from "node:net";
import { usageError } from "../../command-line.js";
import { checkSelf } from "../../fabric/doctor/check-path.js";
import { portFault } from "../../fabric/doctor/port-faults.js";
import { counterDeltas, type PortSample, sampleCounters } from "../../fabric/inventory/counters.js";
import { addressesOfPort } from "../../fabric/inventory/interfaces.js";
import { type Port, readPorts } from "../../fabric/inventory/ports.js";
import { localMachine } from "../../fabric/inventory/sysfs.js";
import { checkLeftHost, readWireBytes, type WireReadings } from "../../fabric/inventory/wire-traffic.js";
import { generalRoom } from "../../protocol/model/names.js";
import { availability } from "../../rdma/index.js";
import { escapeControls, quoted } from "../../text/display.js";
import { formatBytes } from "../../text/units.js";
import { portTitle, printCounters } from "../shared/counters-table.js";
import { localAddressOf } from "../shared/fabric-options.js";
import { paint, print, printJson } from "../shared/output.js";
import { printMessage } from "../shared/transcript.js";
import { DemoCluster, type DemoNode } from "./cluster.js";

/** This is far more than heartbeats and ARP add to the counters in the same time. */
const fillerBytes = 256 * 1024;
const connectTimeoutMs = 20_000;
const deliveryTimeoutMs = 60_000;

async function findPort(name: string): Promise<{ address: string; port: Port }> {
  const given = await localAddressOf(name);
  const address = isIP(given) === 6 ? new SocketAddress({ address: given, family: "ipv6" }).address : given;
  const ports = await readPorts();
  const port = ports.find((port) => addressesOfPort(port).some((one) => one.address === address));
  if (!port) {
    const known =
      ports.flatMap((port) => addressesOfPort(port).map((one) => one.address)).join(", ") || "none";
    throw usageError(
      `${quoted(name)} is not on an RDMA port of this machine. The RDMA addresses here are: ${known}.`,
    );
  }
  const fault = portFault(port, localMachine);
  if (fault) throw new Error(`${fault.cause}\n${fault.remedy}`);
  return { address, port };
}

async function samplePort(port: Port) {
  const [sample] = await sampleCounters({ filter: ({ folder }) => folder === port.folder });
  if (!sample) throw new Error(`${port.device} was removed.`);
  return { port, sample, wire: await readWireBytes(port) };
}

/** Each node sends a greeting, which is printed as the other node received it, and then the filler. */
async function exchangeMessages(nodes: DemoNode[], addresses: string[], show: boolean): Promise<void> {
  const delivered = { wait: 1, timeoutMs: deliveryTimeoutMs };
  for (const [index, { client }] of nodes.entries()) {
    const { id } = await client.send(generalRoom, `Hello from ${addresses[index]}`, delivered);
    const received = await nodes[1 - index]?.client.call("message", { id });
    if (received && show) printMessage(received, {});
    await client.send(generalRoom, randomBytes(fillerBytes / 2).toString("hex"), delivered);
  }
}

export async function demoBetween(names: string[], json: boolean): Promise<void> {
  const state = availability();
  if (!state.ok) throw new Error(state.message);
  const located = await Promise.all(names.map(findPort));
  const addresses = located.map(({ address }) => address);
  if (new Set(addresses.map(isIP)).size > 1)
    throw usageError("--between takes two IPv4 or two IPv6 addresses.");
  // Check the path first. The daemons would take much longer, and then only report that they have no link.
  const [first = "", second] = addresses;
  const { status, text } = await checkSelf(first, connectTimeoutMs, second);
  if (status === "fail") {
    throw new Error(
      `No RDMA traffic passes between ${addresses.join(" and ")}. ${text}\nCheck the cable. Linux also needs routing rules to send from one local port to another. See docs/fabric.md.`,
    );
  }
  const cluster = new DemoCluster();
  try {
    const nodes = await cluster.start("rdma", addresses);
    if (!json) print(`Two daemons are linked over RDMA, from ${addresses.join(" to ")}.`);
    const earlier = await Promise.all(located.map(({ port }) => samplePort(port)));
    await exchangeMessages(nodes, addresses, !json);
    const ends: (WireReadings & { delta: PortSample })[] = [];
    for (const { port, sample, wire } of earlier) {
      const now = await samplePort(port);
      ends.push({ port, before: wire, after: now.wire, delta: counterDeltas(sample, now.sample) });
    }
    const crossing = await checkLeftHost(ends as WireReadings[] as [WireReadings, WireReadings], fillerBytes);
    if (json) {
      const ports = ends.map(({ delta: { raw: _raw, ...port } }, index) => ({
        address: addresses[index],
        ...port,
      }));
      return printJson({ ...crossing, bytesEachWay: fillerBytes, ports });
    }
    print(`\nAfter sending another ${formatBytes(fillerBytes)} each way, the counters rose by:`);
    printCounters(
      ends.map(({ delta }) => ({ title: portTitle(delta), sample: delta })),
      {
        only: ({ value, trouble, name }) =>
          value !== null && (!trouble || value > 0 || name === "retransmits"),
      },
    );
    print(`\n${paint(crossing.leftHost ? "green" : "yellow", escapeControls(crossing.text))}`);
  } finally {
    await cluster.stop();
  }
}
