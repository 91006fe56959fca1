// The tasks that look at one host's adapters.
import { readlink } from "node:fs/promises";
import { basename } from "node:path";
import { codeOf, messageOf } from "../../errors.js";
import { runDoctor } from "../../fabric/doctor/doctor.js";
import { availability, type DeviceInfo, joinMulticast, listDevices } from "../../rdma/index.js";
import { readOrEmpty } from "./facts.js";
import type { Finding, Params } from "./tasks.js";

async function describeAdapter({ name, firmware, maxQueueDepth, maxReadDepth }: DeviceInfo): Promise<string> {
  const read = async (file: string) => (await readOrEmpty(`/sys/class/infiniband/${name}/${file}`)).trim();
  const facts = {
    driver: await readlink(`/sys/class/infiniband/${name}/device/driver`).then(basename, () => ""),
    "driver version": await read("device/driver/module/version"),
    model: await read("hca_type"),
    board: await read("board_id"),
    "PCI id": /^PCI_ID=(.*)/m.exec(await read("device/uevent"))?.[1],
    firmware: firmware || "unknown",
    "queue depth": maxQueueDepth,
    "READ depth": maxReadDepth,
  };
  const known = Object.entries(facts).filter(([, value]) => value !== undefined && value !== "");
  return `${name}: ${known.map((fact) => fact.join(" ")).join(", ")}`;
}

/** It does not say why RDMA is not available, because `doctor` explains that better. */
export async function describeAdapters(): Promise<string[]> {
  const adapters = availability().ok ? await Promise.all(listDevices().map(describeAdapter)) : [];
  // The names of the loaded files hold rdma-core's version, whichever package they came from.
  const libraries = new Set((await readOrEmpty("/proc/self/maps")).match(/lib(ibverbs|rdmacm)\.so\S*/g));
  return [...adapters, `Libraries: ${[...libraries].join(", ") || "none loaded"}`];
}

let doctor: AsyncIterator<Finding> | undefined;

/** Starts `doctor`, and pauses it where it would check this host's daemon, which is asked nothing. */
export function startDoctor({ timeoutMs }: Params<"doctor">): Promise<Finding[]> {
  doctor = runDoctor({ timeoutMs, daemon: async () => ({ absent: true, reason: "" }) });
  return continueDoctor();
}

export async function continueDoctor(): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (;;) {
    const next = await doctor?.next();
    if (!next || next.done || next.value.check === "daemon") return findings;
    findings.push(next.value);
  }
}

export async function multicastObstacle(params: Params<"multicastObstacle">): Promise<string | null> {
  if (params.localAddress.startsWith("169.254.")) return "Discovery does not use 169.254 addresses.";
  const group = params.localAddress.includes(":") ? "ff15::7472" : "239.255.74.72";
  try {
    (await joinMulticast({ ...params, group, sendDepth: 1, receiveDepth: 1 })).destroy();
    return null;
  } catch (error) {
    if (codeOf(error) === "ENOTSUP") return messageOf(error);
    throw error;
  }
}
