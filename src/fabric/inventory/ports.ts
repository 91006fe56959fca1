// Reads a machine's RDMA ports from sysfs alone, so it works even without the libraries or /dev/infiniband.
import { type Gid, readGids } from "./gid.js";
import { type PortNetdevs, readHardwareAddresses, readNetdevs } from "./netdevs.js";
import { listFolder, localMachine, type Machine, readAttribute } from "./sysfs.js";

export interface PortHardware {
  device: string;
  port: number;
  folder: string;
  kind: "InfiniBand" | "RoCE" | "iWARP" | "other";
  /** `active`, `down`, `init` or `armed`, or `unknown` if the adapter does not say. */
  state: string;
  /** `Polling`, `Disabled` and so on. It costs a firmware command, so it is read only if the port is down. */
  physicalState: string | null;
  gids: Gid[];
}

export interface Port extends PortHardware, PortNetdevs {}

/**
 * The kernel fills a table of up to 1,024 GIDs from the front, so this many empty slots probably mark its
 * end.
 */
const QUICK_EMPTY_RUN = 16;

/** Reads an attribute such as `4: ACTIVE`, and drops the number. */
const readEnumAttribute = async (path: string) => (await readAttribute(path))?.replace(/^\d+: */, "") ?? null;

/** Reads the state of the port that has this folder. */
export async function readState(folder: string): Promise<string> {
  return (
    (await readEnumAttribute(`${folder}/state`))?.toLowerCase().replace("active_defer", "active") ?? "unknown"
  );
}

function kindOf(nodeType: string | null, layer: string | null, gids: Gid[]): Port["kind"] {
  if (nodeType === "RNIC") return "iWARP";
  // Only a RoCE port's GIDs name an interface.
  if (layer === null && gids.length > 0) return gids.some(({ netdev }) => netdev) ? "RoCE" : "InfiniBand";
  return layer === "InfiniBand" ? layer : layer === "Ethernet" ? "RoCE" : "other";
}

async function readHardware(
  devices: string,
  device: string,
  port: string,
  whole: boolean,
): Promise<PortHardware> {
  const folder = `${devices}/${device}/ports/${port}`;
  const [nodeType, layer, gids, state] = await Promise.all([
    readEnumAttribute(`${devices}/${device}/node_type`),
    readAttribute(`${folder}/link_layer`),
    readGids(folder, whole ? Number.POSITIVE_INFINITY : QUICK_EMPTY_RUN),
    readState(folder),
  ]);
  const physicalState = state === "down" ? await readEnumAttribute(`${folder}/phys_state`) : null;
  return {
    device,
    port: Number(port),
    folder,
    kind: kindOf(nodeType, layer, gids),
    state,
    physicalState,
    gids,
  };
}

/** `whole` reads every slot of each GID table, which is too slow to repeat. */
export async function readPorts(
  machine: Machine = localMachine,
  gidTable: "quick" | "whole" = "quick",
): Promise<Port[]> {
  const devices = `${machine.sysfs}/class/infiniband`;
  let addresses: ReturnType<typeof readHardwareAddresses> | undefined;
  const hardwareAddresses = () => (addresses ??= readHardwareAddresses(machine));
  const readDevice = async (device: string) =>
    Promise.all(
      (await listFolder(`${devices}/${device}/ports`)).map(async (number) => {
        const port = await readHardware(devices, device, number, gidTable === "whole");
        return { ...port, ...(await readNetdevs(machine, port, hardwareAddresses)) };
      }),
    );
  return (await Promise.all((await listFolder(devices)).map(readDevice))).flat();
}

export function portName({ device, port }: Pick<Port, "device" | "port">): string {
  return `${device} port ${port}`;
}
