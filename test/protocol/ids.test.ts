import fc from "fast-check";
import { expect, test } from "vitest";
import {
  formatCursor,
  formatMessageId,
  formatOrder,
  idFromBytes,
  idLength,
  isId,
  parseCursor,
  parseMessageId,
} from "../../src/protocol/model/ids.js";

const seeded = { seed: 7471, numRuns: 500 };
const id = fc.uint8Array({ minLength: idLength, maxLength: idLength }).map(idFromBytes);
const count = fc.oneof(fc.nat(), fc.integer({ min: 0, max: 2 ** 50 }));

test("ids and cursors read back, need no quotes in a shell, and never pass for each other", () => {
  const property = fc.property(id, count, (id, count) => {
    const [message, cursor] = [formatMessageId(id, count), formatCursor(id, count)];
    expect(isId(id)).toBe(true);
    expect(parseMessageId(message)).toEqual({ log: id, seq: count });
    expect(parseCursor(cursor)).toEqual({ start: id, position: count });
    for (const text of [message, cursor]) expect(text).toMatch(/^[0-9a-z][0-9a-z.-]*$/);
    expect([parseCursor(message), parseMessageId(cursor)]).toEqual([null, null]);
  });
  fc.assert(property, seeded);
});

test("a message has one id: a changed one is refused, or names another message", () => {
  const insert = fc.constantFrom(..."0aZ-. \n+");
  const property = fc.property(id, count, fc.nat(25), insert, (id, count, at, insert) => {
    const text = formatMessageId(id, count);
    const changed = text.slice(0, at) + insert + text.slice(at);
    const parsed = parseMessageId(changed);
    expect(parsed === null || formatMessageId(parsed.log, parsed.seq) === changed).toBe(true);
  });
  fc.assert(property, seeded);
});

test("each character of an id carries five even bits", () => {
  const letters = [...idFromBytes(Uint8Array.from({ length: 256 }, (_, byte) => byte))];
  const counts = [...new Set(letters)].map((letter) => letters.filter((other) => other === letter).length);
  expect(counts).toEqual(Array(32).fill(8));
});

test("orders have one width, and sort as plain strings by stamp and then by log", () => {
  const stamp = fc.oneof(fc.nat(40), fc.integer({ min: 36 ** 5 - 2, max: 36 ** 5 + 2 }), fc.maxSafeNat());
  const property = fc.property(stamp, id, stamp, id, (stampA, logA, stampB, logB) => {
    const [a, b] = [formatOrder(stampA, logA), formatOrder(stampB, logB)];
    expect([a.length, b.length]).toEqual([23, 23]);
    expect(a < b).toBe(stampA === stampB ? logA < logB : stampA < stampB);
  });
  fc.assert(property, seeded);
});
