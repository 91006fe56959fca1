/** The fabric (eth0) and the plain Ethernet beside it (eth1). */
const NETWORKS = ["fabric", "plain"];

const socketName = (network: string, node: number): string => `${network}${node}.sock`;

/** The sockets on which guest 1 waits for the cables of guest `node`. */
export const cableSockets = (node: number): string[] => NETWORKS.map((network) => socketName(network, node));

function cable(id: string, network: string, node: number, server: "on" | "off"): string[] {
  return [
    "-netdev",
    `stream,id=${id},server=${server},addr.type=unix,addr.path=${socketName(network, node)}`,
  ];
}

/** Guest 1 holds each network's hub, which spares a process and a hop. */
function hub(network: string, hubId: number, guests: number): string[] {
  const flags = ["-netdev", `hubport,id=${network},hubid=${hubId}`];
  for (let node = 2; node <= guests; node++) {
    const id = `${network}${node}`;
    flags.push(
      ...cable(id, network, node, "on"),
      "-netdev",
      `hubport,id=${id}port,hubid=${hubId},netdev=${id}`,
    );
  }
  return flags;
}

/** QEMU's flags for one guest. Paths are relative to the lab's folder. `disk` is a raw image. */
export function qemuFlags(node: number, guests: number, sshPort: number, disk?: string): string[] {
  const kvm = process.env.RDMA_LAB_KVM === "1";
  return [
    ["-nodefaults", "-no-reboot", "-display", "none", "-m", "2048"],
    // A newer processor model is slower to emulate: its vector instructions get used.
    kvm ? ["-accel", "kvm", "-cpu", "host"] : ["-accel", "tcg", "-cpu", "Nehalem"],
    ["-kernel", "vmlinuz", "-initrd", "initrd", "-serial", "stdio"],
    // no_timer_check: on a busy host the kernel's test of its timer fails, and it panics.
    ["-append", `console=ttyS0 quiet panic=-1 no_timer_check mitigations=off cryptomgr.notests node=${node}`],
    ["-virtfs", "local,mount_tag=host,path=/,readonly=on,security_model=none,multidevs=remap"],
    ["-virtfs", "local,mount_tag=shared,path=shared,security_model=none"],
    ["-device", "virtio-rng-pci"],
    disk ? ["-drive", `if=virtio,format=raw,file=${disk.replaceAll(",", ",,")}`] : [],
    ...NETWORKS.map((network, index) => [
      ...(node === 1 ? hub(network, index, guests) : cable(network, network, node, "off")),
      "-device",
      `virtio-net-pci,netdev=${network},romfile=,mac=52:54:00:00:0${index}:0${node}`,
    ]),
    // restrict=on: the host can call in, and the guest cannot call out.
    ["-netdev", `user,id=ssh,restrict=on,ipv6=off,net=203.0.113.0/24,hostfwd=tcp:127.0.0.1:${sshPort}-:22`],
    ["-device", "virtio-net-pci,netdev=ssh,romfile="],
  ].flat();
}
