// Sysfs trees for adapters that the lab lacks, laid out as the kernel's sysfs-class-infiniband ABI describes.
import { execFileSync } from "node:child_process";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { gidToHex } from "../../src/fabric/inventory/gid.js";
import { tempDir } from "../support/cleanup.js";

const states = { down: "1: DOWN", init: "2: INIT", active: "4: ACTIVE" };

export class FakeMachine {
  readonly sysfs = tempDir();
  readonly #addresses = {};

  interfaces() {
    return this.#addresses;
  }

  write(folder: string, files: Record<string, string | number | bigint>) {
    for (const [name, value] of Object.entries(files)) {
      const path = join(this.sysfs, folder, name);
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, `${value}\n`);
    }
    return this;
  }

  /** Puts a FIFO in the place of each file, so that a read of it never returns. */
  hang(folder: string, ...names: string[]) {
    const paths = names.map((name) => join(this.sysfs, folder, name));
    for (const path of paths) rmSync(path, { force: true });
    execFileSync("mkfifo", paths);
    return this;
  }

  netdev(name: string, cidrs: string[], files = {}) {
    if (cidrs.length > 0)
      this.#addresses[name] = cidrs.map((cidr) => ({ address: cidr.split("/")[0], cidr }));
    return this.write(`class/net/${name}`, {
      flags: "0x1003",
      mtu: 1500,
      dev_port: 0,
      address: "02:00:00:00:00:01",
      ...files,
    });
  }

  /** `gids` holds [gid, type, interface] for each slot in use. */
  port(
    device: string,
    {
      port = 1,
      layer = "Ethernet",
      nodeType = "1: CA",
      state = "active",
      physical = "5: LinkUp",
      gids = [] as (string[] | null)[],
    },
  ) {
    const folder = `class/infiniband/${device}/ports/${port}`;
    this.write(`class/infiniband/${device}`, { node_type: nodeType });
    this.write(folder, {
      link_layer: layer,
      state: states[state],
      phys_state: physical,
      rate: "100 Gb/sec (4X EDR)",
    });
    for (const [index, slot] of [...gids, null, null].entries()) {
      const [gid = "::", type, netdev] = slot ?? [];
      this.write(folder, {
        [`gids/${index}`]: gidToHex(gid).replace(/(.{4})(?!$)/g, "$1:"),
        ...(type && { [`gid_attrs/types/${index}`]: type }),
        ...(netdev && { [`gid_attrs/ndevs/${index}`]: netdev }),
      });
    }
    return this;
  }

  /** A ConnectX port in Ethernet mode, which has a v1 and a v2 GID for each address. */
  roce(
    device: string,
    netdev: string,
    address: string | null,
    { state = "active", flags = "0x1003", v2 = true } = {},
  ) {
    const gids = ["fe80::1", ...(address ? [`::ffff:${address}`] : [])].flatMap((gid) =>
      ["IB/RoCE v1", ...(v2 ? ["RoCE v2"] : [])].map((type) => [gid, type, netdev]),
    );
    this.write(`class/infiniband/${device}/device/net/${netdev}`, { ifindex: 2 });
    return this.port(device, { state, gids }).netdev(
      netdev,
      address ? ["fe80::1/64", `${address}/24`] : ["fe80::1/64"],
      { flags },
    );
  }

  infiniband(device: string, options: { state?: string; physical?: string; ipoib?: string[] } = {}) {
    this.port(device, {
      ...options,
      layer: "InfiniBand",
      gids: [["fe80::2:c903:a:b", "IB/RoCE v1"], ["fe80::"]],
    });
    const address = "00:00:10:49:fe:80:00:00:00:00:00:00:00:02:c9:03:00:0a:00:0b";
    return options.ipoib ? this.netdev("ib0", options.ipoib, { address, mtu: 2044 }) : this;
  }

  counters(device: string, standard: Record<string, string | number | bigint>, own = {}) {
    const folder = `class/infiniband/${device}/ports/1`;
    return this.write(`${folder}/counters`, standard).write(`${folder}/hw_counters`, own);
  }
}
