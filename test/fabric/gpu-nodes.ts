import { chmodSync } from "node:fs";
import { Cluster, until } from "../support/cluster.js";
import { FakeMachine } from "./machine.js";

export const fast = "400 Gb/sec (4X NDR)";
export const slow = "200 Gb/sec (4X HDR)";
export const folderOf = (device: string) => `class/infiniband/${device}/ports/1`;

/** Two InfiniBand rails, a third port that is not cabled, and an Ethernet adapter of another model. */
export function gpuMachine(): FakeMachine {
  const machine = new FakeMachine();
  for (const device of ["mlx5_0", "mlx5_1", "mlx5_2"]) {
    machine
      .infiniband(device, { state: device === "mlx5_2" ? "down" : "active" })
      .write(`class/infiniband/${device}`, { board_id: "MT_1", fw_ver: "28.41.1000" })
      .write(`class/infiniband/${device}/device`, {
        current_link_speed: "32.0 GT/s PCIe",
        current_link_width: 16,
      })
      .write(folderOf(device), { rate: fast })
      .counters(device, { symbol_error: 0, link_downed: 0, port_xmit_wait: 0 });
  }
  chmodSync(machine.sysfs, 0o755);
  return machine
    .roce("mlx5_3", "eth0", "192.0.2.1")
    .write("class/infiniband/mlx5_3", { board_id: "MT_2", fw_ver: "32.38.3056" });
}

/** Real daemons on TCP, each with a sysfs tree of its own. The first is a hub that the others dial. */
export async function startGpuNodes(count: number, args: string[] = []) {
  const cluster = new Cluster();
  const machines = Array.from({ length: count }, gpuMachine);
  const nodes = [];
  for (const [at, { sysfs }] of machines.entries())
    nodes.push(
      await cluster.add({
        name: `gpu0${at + 1}`,
        env: { SYSFS_PATH: sysfs },
        peers: nodes.slice(0, 1),
        args: at > 0 ? [...args, "--no-listen"] : args,
      }),
    );
  for (const node of nodes) await until(async () => (await node.call("nodes", {})).nodes.length === count);
  return { cluster, nodes, machines };
}
