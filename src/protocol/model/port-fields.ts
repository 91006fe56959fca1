// This file is apart from the schemas, so that it loads without zod.

const labels = new Map([
  ["linkLayer", "link layer"],
  ["mtu", "MTU"],
  ["gids", "GID layout"],
  ["pcieSpeed", "PCIe speed"],
  ["pcieWidth", "PCIe width"],
]);

/** What people call the field that a drift names. */
export function fieldLabel(field: string): string {
  return labels.get(field) ?? field;
}
