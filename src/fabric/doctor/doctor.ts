// Runs `doctor`'s checks in order. Nothing is sent until the local checks show that RDMA could work.
import { availability, type DeviceInfo, listDevices } from "../../rdma/index.js";
import { addressesOfPort } from "../inventory/interfaces.js";
import { readPorts } from "../inventory/ports.js";
import { localMachine } from "../inventory/sysfs.js";
import { checkAccess, checkPorts } from "./check-local.js";
import { checkHost, checkSelf, type PathOptions } from "./check-path.js";
import { diagnose } from "./diagnosis.js";
import { type Finding, faultFinding, okFinding } from "./finding.js";
import { checkMemlock, readMemlockLimit, readProcFile } from "./memlock.js";
import { portFault } from "./port-faults.js";

/** The part of a running daemon's status that `doctor` reads. */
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
      faultFinding(
        "daemon",
        { code: "daemon-on-tcp", cause, remedy: "Restart it with `--transport auto`." },
        "warn",
      ),
    ];
  }
  const findings: Finding[] = [];
  if (!rdma.available) {
    const cause = `The daemon cannot use RDMA. ${rdma.error ?? ""}`.trim();
    findings.push(faultFinding("daemon", { code: "daemon-without-rdma", cause, remedy: "" }));
  }
  // Seen from another pid namespace, the daemon's pid belongs to some other process.
  const visible = readProcFile(`${proc}/${pid}/cmdline`)?.includes("rdma-chatd");
  const bytes = visible ? readMemlockLimit(`${proc}/${pid}`) : null;
  if (bytes !== null) return [...findings, checkMemlock("daemon", bytes, Math.max(1, peers.total))];
  const cause = `The daemon's process (${pid}) cannot be seen from here, so its memlock limit was not checked.`;
  const remedy = "Run `rdma-chat doctor` as root, in the daemon's container if it has one.";
  return [...findings, faultFinding("daemon", { code: "daemon-hidden", cause, remedy }, "warn")];
}

async function checkLocalMachine(): Promise<{ findings: Finding[]; addresses: string[] }> {
  const ports = await readPorts(localMachine, "whole");
  const state = availability();
  let opened: DeviceInfo[] = [];
  let access: Finding | undefined;
  try {
    if (state.ok) opened = listDevices();
  } catch (error) {
    access = faultFinding("access", await diagnose(error, null));
  }
  const findings = await checkPorts(ports, opened, localMachine);
  if (ports.length > 0) findings.push(access ?? (await checkAccess(state, ports, opened, localMachine)));
  const memlock = readMemlockLimit("/proc/self");
  if (memlock !== null) findings.push(checkMemlock("shell", memlock));
  const addresses = ports
    .filter(
      (port) => opened.some(({ name }) => name === port.device) && portFault(port, localMachine) === null,
    )
    .flatMap((port) => addressesOfPort(port)[0]?.address ?? []);
  // The members of a bond may share an address.
  return { findings, addresses: [...new Set(addresses)] };
}

export interface DoctorOptions {
  timeoutMs: number;
  /**
   * Fetches the daemon's status, or the reason why it cannot. `absent` means that no daemon runs, which is
   * not a fault.
   */
  daemon(): Promise<DaemonStatus | { absent: boolean; reason: string }>;
  remote?: Omit<PathOptions, "timeoutMs">;
}

export async function* runDoctor({ timeoutMs, daemon, remote }: DoctorOptions): AsyncGenerator<Finding> {
  const { findings, addresses } = await checkLocalMachine();
  yield* findings;
  const daemonStatus = await daemon();
  if ("pid" in daemonStatus) yield* checkDaemon(daemonStatus);
  else if (daemonStatus.absent) yield okFinding("daemon", "No daemon runs here, so there is none to check.");
  else
    yield faultFinding("daemon", { code: "daemon-silent", cause: daemonStatus.reason, remedy: "" }, "warn");
  if (findings.some(({ status }) => status === "fail")) return;

  const selfChecks: Finding[] = [];
  for (const address of addresses) selfChecks.push(await checkSelf(address, timeoutMs));
  const anyWorks = selfChecks.some(({ status }) => status === "ok");
  for (const finding of selfChecks)
    yield anyWorks && finding.status === "fail" ? { ...finding, status: "warn" } : finding;
  if (remote) yield* checkHost({ ...remote, timeoutMs });
}
