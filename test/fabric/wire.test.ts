import { Readable } from "node:stream";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { chooseGid, decodeAddress, encodeAddress } from "../../src/fabric/probes/pingpong-address.js";
import { decodeLine, encodeLines } from "../../src/fabric/probes/raw-lines.js";

async function messages(...chunks: (string | Buffer)[]) {
  const all = [];
  for await (const message of encodeLines(Readable.from(chunks))) all.push(message);
  return all;
}
const texts = async (...chunks) => (await messages(...chunks)).map(String);

describe("raw's lines", () => {
  test("end in NUL, whatever ended them", async () => {
    expect(await texts("a\r", "\n\nb\0c\nlast")).toEqual(["a\0", "\0", "b c\0", "last\0"]);
  });

  test("fill 1,024 bytes and no more", async () => {
    const full = "x".repeat(1023);
    expect(await texts(`${full}\r`, "\n", `${full}y\n`)).toEqual([`${full}\0`, `${full}\0`, "y\0"]);
  });

  test("quit only if quit is the whole line", async () => {
    expect((await texts(`${"x".repeat(1023)}quit\nquit now\nquit\n`)).slice(1)).toEqual([
      "quit\0",
      "quit now\0",
      "quit",
    ]);
  });

  test("lose nothing and split no character, however the input is cut", async () => {
    const runs = fc.array(fc.tuple(fc.constantFrom("a", "ü", "語", "😀"), fc.nat(700)), {
      minLength: 1,
      maxLength: 5,
    });
    await fc.assert(
      fc.asyncProperty(runs, fc.nat(3000), async (parts, cut) => {
        const line = parts.map(([character, times]) => character.repeat(times)).join("");
        const bytes = Buffer.from(`${line}\n`);
        const sent = await messages(bytes.subarray(0, cut), bytes.subarray(cut));
        expect(Math.max(...sent.map(({ length }) => length))).toBeLessThanOrEqual(1024);
        expect(sent.map(decodeLine).join("")).toBe(line);
      }),
      { seed: 7 },
    );
  });

  test("are read up to the NUL, or without one", () => {
    expect(["hi\n\0stale", "hi"].map((text) => decodeLine(Buffer.from(text)))).toEqual(["hi", "hi"]);
  });
});

describe("ibv_rc_pingpong's addresses", () => {
  test.each([
    [
      { lid: 0, qpn: 0x11, psn: 0xabcdef, gid: "::ffff:192.0.2.1" },
      "0000:000011:abcdef:00000000000000000000ffffc0000201\0",
    ],
    [{ lid: 0x1a, qpn: 1, psn: 2, gid: null }, `001a:000001:000002:${"0".repeat(32)}\0`],
  ])("%j is written as the stock tool writes it", (address, wire) => {
    expect(encodeAddress(address).toString()).toBe(wire);
    expect(decodeAddress(Buffer.from(wire))).toEqual(address);
    expect(decodeAddress(Buffer.from(wire.replace("0", "x")))).toBeNull();
  });

  const device = (name, linkLayer, gids) => ({
    name,
    ports: [{ port: 1, state: "active", linkLayer, gids }],
  });
  const roce = (name, address) =>
    device(
      name,
      "Ethernet",
      ["fe80::1", `::ffff:${address}`, "2001:db8::1"].flatMap((gid, at) =>
        ["RoCE v1", "RoCE v2"].map((type, version) => ({ index: 2 * at + version, gid, type })),
      ),
    );
  const two = [roce("mlx5_0", "192.0.2.1"), roce("mlx5_1", "198.51.100.1")];

  test.each([
    ["the port with the TCP address", {}, "::ffff:198.51.100.1", undefined, "mlx5_1", 3],
    ["the first port, when TCP takes another network", {}, "203.0.113.1", undefined, "mlx5_0", 3],
    ["a link-local GID to meet one", {}, "192.0.2.1", "fe80::2", "mlx5_0", 1],
    ["an IPv6 GID to meet one", {}, "192.0.2.1", "2001:db8::2", "mlx5_0", 5],
    ["what the user says", { device: "mlx5_1", gidIndex: 0 }, "192.0.2.1", undefined, "mlx5_1", 0],
  ])("the probe takes %s", (_, choice, local, remote, name, gidIndex) => {
    expect(chooseGid(two, choice, local, remote)).toEqual({ device: name, devicePort: 1, gidIndex });
  });

  test("on InfiniBand the probe uses a GID only if the other side does", () => {
    const devices = [device("mlx5_0", "InfiniBand", [{ index: 0, gid: "fe80::2:c903:a:b", type: "IB" }])];
    expect([null, "fe80::9"].map((remote) => chooseGid(devices, {}, "192.0.2.1", remote).gidIndex)).toEqual([
      undefined,
      0,
    ]);
  });

  test("on an InfiniBand port that requires a global route header, the probe always uses a GID", () => {
    const vf = device("mlx5_0", "InfiniBand", [{ index: 0, gid: "fe80::2:c903:a:b", type: "IB" }]);
    vf.ports[0].grhRequired = true;
    expect(chooseGid([vf], { pkeyIndex: 2 }, "192.0.2.1", null)).toMatchObject({ gidIndex: 0, pkeyIndex: 2 });
  });
});
