// The checks that send nothing. They look at the devices, the ports and this process's access to them.
import type { Availability, DeviceInfo } from "../../rdma/index.js";
import { addressesOfPort } from "../inventory/interfaces.js";
import { type Port, portName } from "../inventory/ports.js";
import { type Machine, readAttribute, readNetAttribute } from "../inventory/sysfs.js";
import { noDeviceFault } from "./access-faults.js";
import { diagnose } from "./diagnosis.js";
import { type Finding, faultFinding, okFinding, type PortDetails } from "./finding.js";
import { gidFault, portFault } from "./port-faults.js";

function portDetails(source: Port, opened: DeviceInfo[], machine: Machine): PortDetails {
  const { device, port, kind, state, gids, netdevs, folder } = source;
  const addresses = addressesOfPort(source, machine);
  return {
    device,
    port,
    kind,
    state,
    rate: readAttribute(`${folder}/rate`),
    mtu:
      opened.find(({ name }) => name === device)?.ports.find((one) => one.port === port)?.activeMtu ?? null,
    interfaces: netdevs.map((name) => ({
      name,
      mtu: Number(readNetAttribute(machine, name, "mtu")) || null,
      addresses: addresses
        .filter(({ netdev }) => netdev === name)
        .map(({ address, cidr }) => cidr ?? address),
    })),
    gids,
  };
}

/** A faulty port fails the check only if no port is usable, because many adapters have a spare one. */
export function checkPorts(ports: Port[], opened: DeviceInfo[], machine: Machine): Finding[] {
  if (ports.length === 0) return [faultFinding("device", noDeviceFault(machine))];
  const anyUsable = ports.some((port) => portFault(port, machine) === null);
  return ports.map((port) => {
    const blocking = portFault(port, machine);
    const fault = blocking ?? gidFault(port, machine);
    const finding = fault
      ? faultFinding("port", fault, blocking && !anyUsable ? "fail" : "warn")
      : okFinding("port", `${portName(port)} is active.`);
    return { ...finding, port: portDetails(port, opened, machine) };
  });
}

export function checkAccess(
  state: Availability,
  ports: Port[],
  opened: DeviceInfo[],
  machine: Machine,
): Finding {
  if (!state.ok)
    return faultFinding(
      "access",
      diagnose(Object.assign(new Error(state.message), { code: state.code }), null, machine),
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
