export function formatNs(ns: number): string {
  const [size, unit] = ns < 1e6 ? [1e3, "us"] : ns < 1e9 ? [1e6, "ms"] : [1e9, "s"];
  return `${(ns / size).toFixed(ns / size < 10 ? 2 : 1)}${unit}`;
}

export const formatRate = (rate: number) => `${(rate / 1e9).toFixed(1)} Gb/s`;
export const formatCount = (count: number) => count.toLocaleString("en-US");
export const nameOf = ({ node, isSwitch }: { node: number; isSwitch: boolean }) =>
  `${isSwitch ? "switch" : "host"} ${node}`;
