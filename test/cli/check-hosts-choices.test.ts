import { expect, test } from "vitest";
import { chooseAddresses } from "../../src/cli/check-hosts/addresses.js";
import { parsePerftest } from "../../src/cli/check-hosts/perftest.js";

/** Port N is `mlx5_N` with the interface `ibN`. One whose addresses start with "down" is not active. */
function host(name: string, ports: string[], wanted?: string) {
  const findings = ports.map((text, index) => ({
    port: {
      device: `mlx5_${index}`,
      state: text.startsWith("down") ? "down" : "active",
      interfaces: [{ name: `ib${index}`, addresses: text.replace("down ", "").split(" ") }],
    },
  }));
  return { name, findings, wanted };
}

test.each([
  ["one subnet", ["10.0.0.1/24", "10.1.0.1/24"], ["10.1.0.2/24"], "10.1.0.1 10.1.0.2"],
  ["an active port", ["down 10.0.0.1/8", "10.1.0.1/8"], ["10.0.0.2/8"], "10.1.0.1 10.0.0.2"],
  ["IPv4", ["fd00::1/64 10.0.0.1/24"], ["fd00::2/64 10.0.0.2/24"], "10.0.0.1 10.0.0.2"],
  ["IPv6 in one subnet", ["10.0.0.1/24 fd00::1/64"], ["10.9.0.2/24 fd00::2/64"], "fd00::1 fd00::2"],
  ["an assigned address", ["169.254.0.1/16 10.0.0.1/8"], ["169.254.0.2/16 10.0.0.2/8"], "10.0.0.1 10.0.0.2"],
  ["a routed path to none", ["10.0.0.1/31"], ["10.9.0.1/31"], "10.0.0.1 10.9.0.1"],
])("check-hosts prefers %s", (_, ours, theirs, expected) => {
  expect(chooseAddresses(host("a", ours), host("b", theirs)).join(" ")).toBe(expected);
});

test.each(["mlx5_1", "ib1", "10.1.0.1"])("--address %s chooses the second rail", (wanted) => {
  const ours = host("a", ["10.0.0.1/24", "10.1.0.1/24"], wanted);
  expect(chooseAddresses(ours, host("b", ["10.0.0.2/24", "10.1.0.2/24"]))).toEqual(["10.1.0.1", "10.1.0.2"]);
});

test("hosts with no path between them are told why", () => {
  const b = host("b", ["10.0.0.2/24"]);
  expect(() => chooseAddresses(host("a", ["10.0.0.1/24"], "ib7"), b)).toThrow(/^a has no active.* on "ib7"/);
  expect(() => chooseAddresses(host("a", ["fd00::1/64"]), b)).toThrow("only IPv6");
});

test("perftest's tables give the typical latency, and bytes a second whatever its unit of bandwidth", () => {
  const latency = ` #bytes #iterations    t_min[usec]    t_max[usec]  t_typical[usec]    t_avg[usec]
 64      1000          1.10           9.20         1.30     \t       1.40`;
  const bandwidth = ` #bytes     #iterations    BW peak[MiB/sec]    BW average[MiB/sec]   MsgRate[Mpps]
 65536      1000             7900.00            7812.50\t\t   0.125000`;
  expect(parsePerftest("latency", latency)).toBe(1.3);
  expect(parsePerftest("bandwidth", bandwidth)).toBe(8_192_000_000);
  expect(parsePerftest("latency", " Unable to init the socket connection")).toBeNull();
});
