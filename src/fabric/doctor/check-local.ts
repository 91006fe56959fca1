// The part of `doctor` that only looks: devices, ports, and this process's access to them.
import type { Availability, DeviceInfo } from "../../rdma/index.js";
import { addressesOfPort } from "../inventory/interfaces.js";
import { type Port, portName } from "../inventory/ports.js";
import { attribute, type Machine, netAttribute } from "../inventory/sysfs.js";
import { noDeviceFault } from "./access-faults.js";
import { diagnose } from "./diagnosis.js";
import { type Finding, faulty, fine, type PortDetails } from "./finding.js";
import { gidFault, portFault } from "./port-faults.js";

function factsOf(source: Port, opened: DeviceInfo[], machine: Machine): PortDetails {
  const { device, port, kind, state, gids, netdevs, folder } = source;
  const addresses = addressesOfPort(source, machine);
  return {
    device,
    port,
    kind,
    state,
    rate: attribute(`${folder}/rate`),
    mtu:
      opened.find(({ name }) => name === device)?.ports.find((one) => one.port === port)?.activeMtu ?? null,
    interfaces: netdevs.map((name) => ({
      name,
      mtu: Number(netAttribute(machine, name, "mtu")) || null,
      addresses: addresses
        .filter(({ netdev }) => netdev === name)
        .map(({ address, cidr }) => cidr ?? address),
    })),
    gids,
  };
}

/** A bad port fails the check only if there is no good one: many adapters have a spare. */
export function checkPorts(ports: Port[], opened: DeviceInfo[], machine: Machine): Finding[] {
  if (ports.length === 0) return [faulty("device", noDeviceFault(machine))];
  const anyUsable = ports.some((port) => portFault(port, machine) === null);
  return ports.map((port) => {
    const blocking = portFault(port, machine);
    const fault = blocking ?? gidFault(port, machine);
    const finding = fault
      ? faulty("port", fault, blocking && !anyUsable ? "fail" : "warn")
      : fine("port", `${portName(port)} is active.`);
    return { ...finding, port: factsOf(port, opened, machine) };
  });
}

export function checkAccess(
  state: Availability,
  ports: Port[],
  opened: DeviceInfo[],
  machine: Machine,
): Finding {
  if (!state.ok)
    return faulty(
      "access",
      diagnose(Object.assign(new Error(state.message), { code: state.code }), null, machine),
    );
  const shut = new Set(
    ports.map(({ device }) => device).filter((device) => !opened.some(({ name }) => name === device)),
  );
  if (shut.size === 0)
    return fine("access", "The libraries are installed, and this user may open every device.");
  const fault = {
    code: "device-shut",
    cause: `This user cannot open ${[...shut].join(", ")}: a provider library, a file in /dev/infiniband or the permission for it is missing.`,
    remedy:
      "Install ibverbs-providers (apt) or libibverbs (dnf), and compare `ls -l /dev/infiniband` with `ibv_devices`.",
  };
  return faulty("access", fault, opened.length === 0 ? "fail" : "warn");
}
