// The checks that send nothing. They look at the devices, the ports and this process's access to them.
import type { Availability, DeviceInfo } from "../../rdma/index.js";
import { addressesOfPort } from "../inventory/interfaces.js";
import { type Port, portName } from "../inventory/ports.js";
import { type Machine, readAttribute, readNetAttribute } from "../inventory/sysfs.js";
import { noDeviceFault } from "./access-faults.js";
import { diagnose } from "./diagnosis.js";
import { type Finding, faultFinding, okFinding, type PortDetails } from "./finding.js";
import { gidFault, portFault, stateFault } from "./port-faults.js";

async function portDetails(source: Port, opened: DeviceInfo[], machine: Machine): Promise<PortDetails> {
  const { device, port, kind, state, gids, netdevs, folder } = source;
  const addresses = addressesOfPort(source, machine);
  return {
    device,
    port,
    kind,
    state,
    // The rate comes from the same firmware command as the state.
    rate: state === "unknown" ? null : await readAttribute(`${folder}/rate`),
    mtu:
      opened.find(({ name }) => name === device)?.ports.find((one) => one.port === port)?.activeMtu ?? null,
    interfaces: await Promise.all(
      netdevs.map(async (name) => ({
        name,
        mtu: Number(await readNetAttribute(machine, name, "mtu")) || null,
        addresses: addresses
          .filter(({ netdev }) => netdev === name)
          .map(({ address, cidr }) => cidr ?? address),
      })),
    ),
    gids,
  };
}

/** A faulty port fails the check only if no port is usable, because many adapters have a spare one. */
function judgePort(port: Port, usable: Port[], machine: Machine): Finding {
  const blocking = portFault(port, machine);
  const unknown = stateFault(port);
  if (blocking?.code === "standby" && usable.some(({ netdevs }) => netdevs.includes(port.standbyFor ?? "")))
    return unknown
      ? faultFinding("port", unknown, "warn")
      : okFinding("port", `${portName(port)} is on standby in ${port.standbyFor}.`);
  const fault = unknown ?? blocking ?? gidFault(port, machine);
  if (!fault) return okFinding("port", `${portName(port)} is active.`);
  return faultFinding("port", fault, usable.length === 0 ? "fail" : "warn");
}

export async function checkPorts(ports: Port[], opened: DeviceInfo[], machine: Machine): Promise<Finding[]> {
  if (ports.length === 0) return [faultFinding("device", await noDeviceFault(machine))];
  const usable = ports.filter((port) => portFault(port, machine) === null);
  return Promise.all(
    ports.map(async (port) => ({
      ...judgePort(port, usable, machine),
      port: await portDetails(port, opened, machine),
    })),
  );
}

export async function checkAccess(
  state: Availability,
  ports: Port[],
  opened: DeviceInfo[],
  machine: Machine,
): Promise<Finding> {
  if (!state.ok)
    return faultFinding(
      "access",
      await diagnose(Object.assign(new Error(state.message), { code: state.code }), null, machine),
    );
  const unopened = new Set(
    ports.map(({ device }) => device).filter((device) => !opened.some(({ name }) => name === device)),
  );
  if (unopened.size === 0)
    return okFinding("access", "The libraries are installed, and this user may open every device.");
  const fault = {
    code: "device-shut",
    cause: `This user cannot open ${[...unopened].join(", ")}: either its provider library or its file in /dev/infiniband is missing, or this user may not open that file.`,
    remedy:
      "Install ibverbs-providers (apt) or libibverbs (dnf), and compare `ls -l /dev/infiniband` with `ibv_devices`.",
  };
  return faultFinding("access", fault, opened.length === 0 ? "fail" : "warn");
}
