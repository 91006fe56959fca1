/** What a node tells others about one of its InfiniBand ports. */
export const portFacts = (index: number, changes = {}) => ({
  ...{ device: `mlx5_${index}`, port: 1, state: "active", physicalState: null, standby: false },
  ...{
    linkLayer: "InfiniBand",
    model: "MT_1",
    firmware: "28.41.1000",
    rate: "400 Gb/sec (4X NDR)",
    width: "4X",
  },
  ...{ mtu: 4092, gids: "0:v1/link-local", netdev: `ib${index}`, address: null },
  ...{ pci: `0000:${index}0:00.0`, pcieSpeed: "32.0 GT/s PCIe", pcieWidth: "16" },
  ...changes,
});

/** Eight rails, an Ethernet port of another model, and a port that is not cabled. */
export const gpuPorts = () => [
  ...Array.from({ length: 8 }, (_, index) => portFacts(index)),
  portFacts(8, {
    linkLayer: "Ethernet",
    model: "MT_2",
    firmware: "32.38.3056",
    rate: "200 Gb/sec (2X NDR)",
    mtu: 9000,
  }),
  portFacts(9, { state: "down" }),
];
