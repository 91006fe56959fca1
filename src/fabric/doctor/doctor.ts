// The order of `doctor`'s checks. Nothing is sent until the local ones show that it could work.
import { availability, type DeviceInfo, listDevices } from "../../rdma/index.js";
import { addressesOfPort } from "../inventory/interfaces.js";
import { readPorts } from "../inventory/ports.js";
import { attribute, localMachine } from "../inventory/sysfs.js";
import { checkAccess, checkPorts } from "./check-local.js";
import { checkHost, checkSelf, type PathOptions } from "./check-path.js";
import { diagnose } from "./diagnosis.js";
import { type Finding, faulty, fine } from "./finding.js";
import { judgeMemlock, memlockOf } from "./memlock.js";
import { portFault } from "./port-faults.js";

/** What a running daemon says of itself. */
export interface DaemonStatus {
  pid: number;
  transport: string;
  peers: { total: number };
  rdma: { available: boolean; error: string | null };
}

export function checkDaemon({ pid, transport, peers, rdma }: DaemonStatus, proc = "/proc"): Finding[] {
  if (transport === "tcp") {
    const cause = "The daemon runs with `--transport tcp`, so it never uses RDMA.";
    return [
      faulty(
        "daemon",
        { code: "daemon-on-tcp", cause, remedy: "Restart it with `--transport auto`." },
        "warn",
      ),
    ];
  }
  const findings: Finding[] = [];
  if (!rdma.available) {
    const cause = `The daemon cannot use RDMA. ${rdma.error ?? ""}`.trim();
    findings.push(faulty("daemon", { code: "daemon-without-rdma", cause, remedy: "" }));
  }
  // From another pid namespace, the number is some other process's.
  const visible = attribute(`${proc}/${pid}/cmdline`)?.includes("rdma-chatd");
  const bytes = visible ? memlockOf(`${proc}/${pid}`) : null;
  if (bytes !== null) return [...findings, judgeMemlock("daemon", bytes, Math.max(1, peers.total))];
  const cause = `The daemon's process (${pid}) cannot be seen from here, nor its memlock limit.`;
  const remedy = "Run `rdma-chat doctor` as root, in the daemon's container if it has one.";
  return [...findings, faulty("daemon", { code: "daemon-hidden", cause, remedy }, "warn")];
}

function lookAround(): { findings: Finding[]; addresses: string[] } {
  const ports = readPorts(localMachine, "whole");
  const state = availability();
  let opened: DeviceInfo[] = [];
  let access: Finding | undefined;
  try {
    if (state.ok) opened = listDevices();
  } catch (error) {
    access = faulty("access", diagnose(error, null));
  }
  const findings = checkPorts(ports, opened, localMachine);
  if (ports.length > 0) findings.push(access ?? checkAccess(state, ports, opened, localMachine));
  const memlock = memlockOf("/proc/self");
  if (memlock !== null) findings.push(judgeMemlock("shell", memlock));
  const addresses = ports
    .filter(
      (port) => opened.some(({ name }) => name === port.device) && portFault(port, localMachine) === null,
    )
    .flatMap((port) => addressesOfPort(port)[0]?.address ?? []);
  return { findings, addresses };
}

export interface DoctorOptions {
  timeoutMs: number;
  /** The daemon's facts, or why there are none. `absent`: there is simply no daemon, which is no fault. */
  daemon(): Promise<DaemonStatus | { absent: boolean; reason: string }>;
  remote?: Omit<PathOptions, "timeoutMs">;
}

export async function* runDoctor({ timeoutMs, daemon, remote }: DoctorOptions): AsyncGenerator<Finding> {
  const { findings, addresses } = lookAround();
  yield* findings;
  const facts = await daemon();
  if ("pid" in facts) yield* checkDaemon(facts);
  else if (facts.absent) yield fine("daemon", "No daemon runs here, so there is none to check.");
  else yield faulty("daemon", { code: "daemon-silent", cause: facts.reason, remedy: "" }, "warn");
  if (findings.some(({ status }) => status === "fail")) return;

  const own: Finding[] = [];
  for (const address of addresses) own.push(await checkSelf(address, timeoutMs));
  const works = own.some(({ status }) => status === "ok");
  for (const finding of own)
    yield works && finding.status === "fail" ? { ...finding, status: "warn" } : finding;
  if (remote) yield* checkHost({ ...remote, timeoutMs });
}
