// Finds out why a program cannot open any RDMA device. The library reports what is missing, and sysfs shows
// why.
import { listFolder, type Machine, readAttribute } from "../inventory/sysfs.js";
import type { Fault } from "./finding.js";

/** Every network adapter of this vendor can do RDMA. Other vendors' ids cover plain Ethernet too. */
const MELLANOX = "0x15b3";
/** The RDMA module that goes with an Ethernet driver. */
const rdmaModules = new Map([
  ["mlx5_core", "mlx5_ib"],
  ["mlx4_core", "mlx4_ib"],
  ["ice", "irdma"],
  ["bnxt_en", "bnxt_re"],
  ["cxgb4", "iw_cxgb4"],
  ["qede", "qedr"],
]);

async function adapterWithoutDriver({
  sysfs,
}: Machine): Promise<{ slot: string; module: string } | undefined> {
  for (const slot of await listFolder(`${sysfs}/bus/pci/devices`)) {
    const read = async (name: string) =>
      (await readAttribute(`${sysfs}/bus/pci/devices/${slot}/${name}`)) ?? "";
    if (!(await read("class")).startsWith("0x02")) continue;
    const driver = /^DRIVER=(.*)$/m.exec(await read("uevent"))?.[1] ?? "";
    const module = rdmaModules.get(driver) ?? ((await read("vendor")) === MELLANOX ? "mlx5_ib" : undefined);
    if (module) return { slot, module };
  }
  return undefined;
}

export async function noDeviceFault(machine: Machine): Promise<Fault> {
  const adapter = await adapterWithoutDriver(machine);
  if (adapter) {
    return {
      code: "no-device",
      cause: `This machine has no RDMA device, though the adapter at PCI ${adapter.slot} may offer one.`,
      remedy: `Load its RDMA driver: \`sudo modprobe ${adapter.module}\`. If it is already loaded, \`sudo dmesg\` shows why it failed.`,
    };
  }
  const [netdev = "INTERFACE"] = Object.keys(machine.interfaces()).filter(
    (name) => /^[\w.-]+$/.test(name) && name !== "lo",
  );
  return {
    code: "no-device",
    cause: "This machine has no RDMA device.",
    remedy: `Load the adapter's driver, or make a software device: \`sudo rdma link add rxe0 type rxe netdev ${netdev}\`.`,
  };
}

/** The kernel lists a device file in sysfs whether or not /dev shows it. */
export async function deviceFileFault({ sysfs }: Machine): Promise<Fault> {
  const unloaded = [
    ...((await listFolder(`${sysfs}/class/infiniband_verbs`)).some((name) => name.startsWith("uverbs"))
      ? []
      : ["ib_uverbs"]),
    ...((await listFolder(`${sysfs}/class/misc`)).includes("rdma_cm") ? [] : ["rdma_ucm"]),
  ];
  if (unloaded.length > 0) {
    return {
      code: "module-not-loaded",
      cause: `Programs cannot use RDMA until the kernel has loaded ${unloaded.join(" and ")}.`,
      remedy: `Run \`sudo modprobe -a ${unloaded.join(" ")}\` (for a container, on its host). Install rdma-core to have that done at boot.`,
    };
  }
  return {
    code: "no-device-file",
    cause:
      "The kernel offers RDMA, but its files in /dev/infiniband are missing here, as in a container or a sandboxed service.",
    remedy: "Start the container with `--device /dev/infiniband`. In a systemd unit, remove PrivateDevices.",
  };
}
