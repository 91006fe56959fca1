// Puts `doctor`'s findings into a step's details.
import type { Step } from "./step.js";
import type { Finding } from "./tasks.js";

function portLines({ kind, state, rate, mtu, interfaces, gids }: NonNullable<Finding["port"]>): string[] {
  return [
    [kind, state, rate, mtu && `RDMA MTU ${mtu}`].filter(Boolean).join(", "),
    ...interfaces.map(
      ({ name, mtu, addresses }) =>
        `${name}, MTU ${mtu ?? "unknown"}: ${addresses.join(" ") || "no address"}`,
    ),
    ...gids.map(({ index, gid, type }) => `GID ${index}: ${gid}${type ? ` (${type})` : ""}`),
  ];
}

/** Throws if any of the findings is a failure. */
export function recordFindings(step: Step, host: string, findings: Finding[]): void {
  const failures: string[] = [];
  for (const { status, text, remedy, port } of findings) {
    const line = `${host}: ${status === "warn" ? "Warning: " : ""}${text} ${remedy ?? ""}`.trim();
    if (status === "fail") failures.push(line);
    if (status !== "fail" || port) step.details.push(line);
    if (port) step.details.push(...portLines(port).map((line) => `${host}:   ${line}`));
  }
  if (failures.length > 0) throw new Error(failures.join("\n"));
}
