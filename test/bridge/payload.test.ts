import { readFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { decodePayload, encodePayload, payloadFields, textOf } from "../../src/integrations/nats/payload.js";
import { clusterOf, consumerName, ownSubject, tokenOf } from "../../src/integrations/nats/subjects.js";
import { limits } from "../../src/limits.js";

const seeded = { seed: 7471, numRuns: 300 };
const message = {
  id: "a-1",
  cursor: "a.1",
  time: "2026-01-01T00:00:00.000Z",
  from: "al@n1",
  to: "#ops",
  level: "info",
} as const;

test("any room is one level of a subject, with no wildcard, and can be read back", () => {
  const unit = fc.oneof(
    fc.constantFrom(..."*>.%2E$/\\\x1b"),
    fc.string({ unit: "grapheme", minLength: 1, maxLength: 1 }),
  );
  const property = fc.property(fc.string({ unit, minLength: 1, maxLength: 64, size: "max" }), (room) => {
    const share = { stream: "s", room: `#${room}`, cluster: "eu.west" };
    expect(ownSubject(share)).toMatch(/^s\.[\w%-]+\.eu%2Ewest$/);
    expect(decodeURIComponent(tokenOf(room))).toBe(room);
    expect(clusterOf(ownSubject(share))).toBe("eu.west");
    expect(consumerName(share)).toMatch(/^[\w-]{1,128}$/);
    expect(consumerName(share)).not.toBe(consumerName({ ...share, room: `#${room}.` }));
  });
  fc.assert(property, seeded);
});

test.each(["East", "%65ast", "a%2eb", "a%40b", "-x"])("%s is not how a cluster is spelt", (token) => {
  expect(clusterOf(`s.ops.${token}`)).toBeNull();
});

test("a text crosses whole if it fits, and is otherwise shortened with a note", () => {
  const piece = fc.string({ unit: fc.constantFrom("a", '"', "\x01", "é", "😀"), minLength: 1, maxLength: 5 });
  const property = fc.property(
    piece,
    fc.integer({ min: 1, max: 2000 }),
    fc.integer({ min: 1000, max: 4000 }),
    (piece, times, most) => {
      const text = piece.repeat(times);
      const bytes = encodePayload({ ...message, text }, most);
      const payload = decodePayload(bytes);
      expect(bytes.length).toBeLessThanOrEqual(most);
      if (!payload.shortened) return void expect(payload.text).toBe(text);
      const [, start] = /^(.*)\n\[shortened from [\d.]+ \w+\]$/s.exec(payload.text);
      expect(text.startsWith(start) && start !== text).toBe(true);
      expect(start).not.toMatch(/\p{Cs}/u);
      expect(bytes.length).toBeGreaterThan(most - 8);
    },
  );
  fc.assert(property, seeded);
});

test("a file's line fits even under the longest text", () => {
  const text = textOf({ text: "x".repeat(limits.textBytes), file: { name: "core", size: 2048 } });
  expect(text).toHaveLength(limits.textBytes);
  expect(text.slice(-50)).toMatch(/x\n\[shortened from 1 MiB\]\n\[file: core, 2 KiB\]$/);
});

test("the manual has a row for every field", () => {
  const manual = readFileSync("docs/bridge.md", "utf8");
  expect(payloadFields.filter((name) => !manual.includes(`\n| \`${name}\` |`))).toEqual([]);
});
