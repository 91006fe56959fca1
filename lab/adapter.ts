import { execFileSync } from "node:child_process";
import { networkInterfaces } from "node:os";
import type { GuestPlan } from "./guest.js";
import { searchPath } from "./paths.js";

const FIRST_PORT = 17_471;
const PORTS_PER_GUEST = 100;

function deviceOf(netdev: string): string {
  const read = (script: string): string =>
    execFileSync("sh", ["-c", script, netdev], { encoding: "utf8", env: { PATH: searchPath } }).trim();
  // An adapter is its interface's parent in sysfs; software devices and bonds only name their interface.
  const links: { ifname: string; netdev?: string }[] = JSON.parse(read("rdma -j link || echo []") || "[]");
  const device =
    links.find((link) => link.netdev === netdev)?.ifname ??
    read('ls "/sys/class/net/$0/device/infiniband" 2>/dev/null | head -n 1');
  if (!device) throw new Error(`${netdev} has no RDMA device: \`rdma link\` lists those that have one`);
  return device;
}

/** Plans a lab in which this machine plays every guest. The guests share `addresses` and use different ports. */
export function planOnAdapter(addresses: string[], guests: number): GuestPlan[] {
  return Array.from({ length: guests }, (_, index) => {
    const address = addresses[index % addresses.length] ?? "";
    const found = Object.entries(networkInterfaces()).find(([, all]) =>
      all?.some((one) => one.address === address),
    );
    if (!found) throw new Error(`${address} is not an address of this machine`);
    const [netdev, all] = found;
    return {
      name: `node${index + 1}`,
      address,
      address6: all?.find((one) => one.family === "IPv6" && one.scopeid === 0)?.address ?? "",
      plainAddress: "127.0.0.1",
      port: FIRST_PORT + index * PORTS_PER_GUEST,
      netdev,
      device: deviceOf(netdev),
      ssh: null,
    };
  });
}
