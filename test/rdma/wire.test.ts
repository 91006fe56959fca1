import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { sourceGid } from "../../src/rdma/datagram.js";
import * as wire from "../../src/rdma/wire.js";

const { DATA, END, END_SEEN } = wire;
const check = (property) => fc.assert(property, { seed: 7471, numRuns: 1000 });
const hex = (text) => Buffer.from(text.replaceAll(" ", ""), "hex");
const geometry = fc.record({
  slots: fc.integer({ min: 8, max: 1024 }),
  slotBytes: fc.integer({ min: 64, max: 2 ** 20 }),
});

describe("private data", () => {
  test("has the bytes that the reference gives", () => {
    expect(wire.encodeOffer({ slots: 16, slotBytes: 16_384 })).toEqual(hex("52444353 01 00 0010 00004000"));
    expect(wire.encodeRefusal("memlock")).toEqual(hex("52444353 01 02 0000 00000000"));
  });

  test("an offer survives whatever follows it", () => {
    check(
      fc.property(geometry, fc.uint8Array({ maxLength: 184 }), (geometry, padding) => {
        const data = Buffer.concat([wire.encodeOffer(geometry), padding]);
        expect(wire.parseGreeting(data)).toEqual({ kind: "offer", version: 1, geometry: { ...geometry } });
      }),
    );
  });

  test("a cut offer, or another program's data, is foreign", () => {
    const cut = fc
      .tuple(geometry, fc.nat(11))
      .map(([shape, length]) => wire.encodeOffer(shape).subarray(0, length));
    check(
      fc.property(fc.oneof(cut, fc.uint8Array({ maxLength: 56, size: "max" })), (data) => {
        expect(wire.parseGreeting(Buffer.from(data))).toEqual({ kind: "foreign" });
      }),
    );
  });

  test("an offer is taken exactly when its geometry is within the limits", () => {
    const slots = fc.oneof(fc.constantFrom(7, 8, 1024, 1025), fc.nat(0xffff));
    const slotBytes = fc.oneof(fc.constantFrom(63, 64, 2 ** 20, 2 ** 20 + 1), fc.nat(2 ** 32 - 1));
    check(
      fc.property(slots, slotBytes, (slots, slotBytes) => {
        const within = slots >= 8 && slots <= 1024 && slotBytes >= 64 && slotBytes <= 2 ** 20;
        expect(wire.parseGreeting(wire.encodeOffer({ slots, slotBytes })).kind).toBe(
          within ? "offer" : "foreign",
        );
      }),
    );
  });

  test("a refusal keeps its reason, and an unknown one reads as busy", () => {
    for (const reason of wire.REFUSALS) {
      expect(wire.parseGreeting(wire.encodeRefusal(reason))).toEqual({ kind: "refusal", reason });
    }
    expect(wire.parseGreeting(hex("52444353 02 63 0000 00000000"))).toEqual({
      kind: "refusal",
      reason: "busy",
    });
  });
});

describe("the header of a message", () => {
  const valid = [0, END_SEEN, DATA, DATA | END, DATA | END_SEEN, DATA | END | END_SEEN];

  test("has the bytes that the reference gives", () => {
    const memory = Buffer.alloc(4, 0xff);
    wire.writeHeader(memory, 0, DATA | END, 258);
    expect(memory).toEqual(hex("03 00 0102"));
  });

  test("reads back at any offset", () => {
    check(
      fc.property(fc.constantFrom(...valid), fc.nat(0xffff), fc.nat(60), (flags, credits, at) => {
        const memory = Buffer.alloc(64, 0xff);
        wire.writeHeader(memory, at, flags, credits);
        const header = wire.parseHeader(memory, at, 4);
        expect([wire.flagsOf(header), wire.creditsOf(header)]).toEqual([flags, credits]);
      }),
    );
  });

  test("is refused exactly when it breaks a rule", () => {
    const byte = (likely) => fc.oneof(fc.nat(likely), fc.nat(255));
    check(
      fc.property(byte(8), byte(0), fc.nat(10), (flags, reserved, length) => {
        const memory = Buffer.from([flags, reserved, 0, 1, 0, 0, 0, 0]);
        const fits = length >= 4 && length <= (flags & DATA ? memory.length : 4);
        expect(wire.parseHeader(memory, 0, length) >= 0).toBe(
          valid.includes(flags) && reserved === 0 && fits,
        );
      }),
    );
  });
});

describe("ring sizes", () => {
  test("every allowed size gives a ring that is no larger, and that the other side takes", () => {
    const size = fc.oneof(
      ...[2 ** 15, 2 ** 21, wire.MAX_RING_BYTES].map((max) => fc.integer({ min: wire.MIN_RING_BYTES, max })),
    );
    check(
      fc.property(size, (sizeBytes) => {
        const shape = wire.geometryOf(sizeBytes);
        expect(shape.slots * shape.slotBytes).toBeLessThanOrEqual(sizeBytes);
        expect(shape.slots * shape.slotBytes).toBeGreaterThan(sizeBytes / 2);
        expect(wire.parseGreeting(wire.encodeOffer(shape)).kind).toBe("offer");
      }),
    );
  });

  test("the default follows the memlock limit", () => {
    expect([2 ** 16, 2 ** 23, Infinity].map((limit) => wire.defaultRingBytes(limit, 4096))).toEqual([
      8192, 49_152, 262_144,
    ]);
  });

  test("with 64 KiB pages, 64 default rings leave two pages each for queues in any limit from 12 MiB", () => {
    const page = 2 ** 16;
    for (let limit = 12 * 2 ** 20; limit <= 2 ** 26; limit += 2 ** 18) {
      const { slots, slotBytes } = wire.geometryOf(wire.defaultRingBytes(limit, page));
      expect(64 * (Math.ceil((2 * slots * slotBytes) / page) + 2) * page).toBeLessThanOrEqual(limit);
    }
    expect(wire.defaultRingBytes(page, page)).toBe(page / 2);
  });
});

test("a datagram's sender is read from an IPv4 or an IPv6 header", () => {
  const ipv4 = "4500 0054 0000 4000 4011 b695 c0000201 c0000202";
  expect(sourceGid(hex("00".repeat(20) + ipv4))).toBe("::ffff:192.0.2.1");
  expect(sourceGid(hex("60".repeat(20) + ipv4))).toBe("::ffff:192.0.2.1");
  const address = "20010db8 00000000 00000000 45000001";
  expect(sourceGid(hex(`60000000 0020 11 40 ${address} ${address}`))).toBe("2001:db8::4500:1");
});
