// Finds out why an RDMA port cannot carry connections.
import { addressOfGid } from "../inventory/gid.js";
import { addressesOfPort } from "../inventory/interfaces.js";
import { type Port, portName } from "../inventory/ports.js";
import type { Machine } from "../inventory/sysfs.js";
import type { Fault } from "./finding.js";

/** Omni-Path calls its link layer InfiniBand, but has its own tools. udev may rename hfi1_0 to, say, opap59s0. */
function fabricTools({ device, port }: Port): { manager: string; enable: string; show: string } {
  return /^(hfi1|opa)/.test(device)
    ? { manager: "opafm", enable: "opaportconfig enable", show: "opainfo" }
    : {
        manager: "opensm",
        enable: `ibportstate -C ${device} -P ${port} -D 0 ${port} enable`,
        show: `ibstat ${device}`,
      };
}

function linkFault(port: Port): Fault | null {
  const name = portName(port);
  const [netdev] = port.netdevs;
  // A port that does not give its state may still work, and a connection will show whether it does.
  if (port.state === "active" || port.state === "unknown") return null;
  if (port.kind === "InfiniBand") {
    const tools = fabricTools(port);
    if (port.state !== "down") {
      return {
        code: "no-subnet-manager",
        cause: `${name} has a link, but no subnet manager has configured it.`,
        remedy: `Start one on the switch or on one node: \`sudo systemctl enable --now ${tools.manager}\`.`,
      };
    }
    return {
      code: "port-down",
      cause: `${name} is down (${port.physicalState ?? "no link"}).`,
      remedy:
        port.physicalState === "Disabled"
          ? `Enable it: \`sudo ${tools.enable}\`.`
          : `Check the cable and the switch port. \`${tools.show}\` shows when the link is up.`,
    };
  }
  if (netdev && port.disabled.includes(netdev)) return adminDownFault("port-down", `${name} is down`, netdev);
  return {
    code: "port-down",
    cause: `${name} is down, because ${netdev ?? "it"} has no link.`,
    remedy: "Check the cable and the switch port. `rdma link` shows when the link is up.",
  };
}

function adminDownFault(code: string, what: string, netdev: string): Fault {
  return {
    code,
    cause: `${what}, because ${netdev} is disabled.`,
    remedy: `Run \`sudo ip link set ${netdev} up\`.`,
  };
}

function addressFault(port: Port, machine: Machine): Fault | null {
  const name = portName(port);
  const netdev = port.netdevs.find((netdev) => !port.members.includes(netdev));
  if (addressesOfPort(port, machine).length > 0) return null;
  if (port.standbyFor) {
    return {
      code: "standby",
      cause: `${name} is on standby in ${port.standbyFor}, so it has no address until the bond fails over to it.`,
      remedy: `Check the bond's active member, which \`cat /proc/net/bonding/${port.standbyFor}\` names.`,
    };
  }
  if (netdev === undefined && port.kind === "InfiniBand") {
    return {
      code: "no-ipoib",
      cause: `${name} has no IPoIB interface, which it needs because connections are made by IP address.`,
      remedy:
        "Run `sudo modprobe ib_ipoib`, then `sudo ip address add ADDRESS/PREFIX dev ib0` and `sudo ip link set ib0 up`.",
    };
  }
  if (netdev === undefined) {
    return {
      code: "no-interface",
      cause: `${name} has no network interface in this network namespace.`,
      remedy: "Give the container the host's network (`--network host`), or an interface of the adapter.",
    };
  }
  if (port.disabled.includes(netdev))
    return adminDownFault("no-address", `${name} has no IP address`, netdev);
  return {
    code: "no-address",
    cause: `${name} has no IP address on ${netdev}, which it needs because connections are made by IP address.`,
    remedy: `Run \`sudo ip address add ADDRESS/PREFIX dev ${netdev}\`.`,
  };
}

/** Returns the first reason why the port cannot carry a connection, or null if it can. */
export function portFault(port: Port, machine: Machine): Fault | null {
  if (port.kind === "other") {
    return {
      code: "unsupported",
      cause: `${portName(port)} is neither InfiniBand, RoCE nor iWARP, so it has no reliable connections.`,
      remedy: "Use another adapter, or run rdma-chatd with `--transport tcp`.",
    };
  }
  return linkFault(port) ?? addressFault(port, machine);
}

export function stateFault(port: Port): Fault | null {
  if (port.state !== "unknown") return null;
  return {
    code: "state-unknown",
    cause: `${portName(port)} does not give its state. Its firmware may be stuck or restricted.`,
    remedy: "Look for the driver's errors in `sudo dmesg`.",
  };
}

/**
 * Finds a RoCE port with no RoCE v2 GID. It can reach only RoCE v1 neighbours on its own Ethernet segment.
 */
export function gidFault(port: Port, machine: Machine): Fault | null {
  const addresses = addressesOfPort(port, machine);
  const [first] = addresses;
  if (port.kind !== "RoCE" || !first) return null;
  const routable = port.gids.filter(({ type }) => type === "RoCE v2").map(({ gid }) => addressOfGid(gid));
  if (addresses.some(({ address }) => routable.includes(address))) return null;
  return {
    code: "no-roce-v2",
    cause: `${portName(port)} has no RoCE v2 GID for ${first.address}, so it cannot reach RoCE v2 peers or cross a router.`,
    remedy:
      "Enable RoCE v2 in the adapter's driver, or restart the interface to recreate the GID: " +
      `\`sudo ip link set ${first.netdev} down && sudo ip link set ${first.netdev} up\`.`,
  };
}
