import fc from "fast-check";
import { expect, test } from "vitest";
import { ChatError } from "../../src/errors.js";
import { formatTarget, parseTarget } from "../../src/protocol/model/names.js";
import { canRead, parseAddress } from "../../src/protocol/model/visibility.js";

const seeded = { seed: 7471, numRuns: 3000 };
const canonical = (text) => formatTarget(parseTarget(text));

test.each([
  ["ops", { kind: "room", room: "ops" }],
  ["#OPS", { kind: "room", room: "ops" }],
  ["#Gru\u0308ße", { kind: "room", room: "grüße" }],
  ["#a@b:", { kind: "room", room: "a@b:" }],
  ["@Alice", { kind: "person", user: "Alice" }],
  ["@alice@corp.example", { kind: "person", user: "alice@corp.example" }],
  ["Node2:", { kind: "node", node: "node2" }],
  ["alice@corp.example@NODE2", { kind: "user", user: "alice@corp.example", node: "node2" }],
])("%s is read as its kind of target", (text, target) => {
  expect(parseTarget(text)).toEqual(target);
});

test.each(["", "#", "@", ":", "a b", "alice@", "node 2:", "alice@node2:", "x".repeat(65), "#\ud800"])(
  "%j is no target",
  (text) => expect(() => parseTarget(text)).toThrow(/is not a (room|user|node) name/),
);

test("any text is refused, or has one spelling that means the same target", () => {
  const awkward = fc.constantFrom(..."#@:.-aZ İẞΣςǅ\u0307\u0301\u212aJ\u030c😀\x1b");
  const text = fc.oneof(
    fc.string({ unit: awkward, maxLength: 6 }),
    fc.string({ unit: "binary", maxLength: 4 }),
  );
  const property = fc.property(text, (text) => {
    let target;
    try {
      target = parseTarget(text);
    } catch (error) {
      expect(error).toBeInstanceOf(ChatError);
      return;
    }
    expect(parseTarget(formatTarget(target))).toEqual(target);
  });
  fc.assert(property, seeded);
});

test("letter case, the # and composed accents make no other room", () => {
  const room = fc.string({ unit: fc.constantFrom(..."abz09-_.éüñж"), minLength: 1, maxLength: 64 });
  const property = fc.property(room, (room) => {
    expect(canonical(room.toUpperCase().normalize("NFD"))).toBe(`#${room}`);
    expect(canonical(`#${room}`)).toBe(`#${room}`);
  });
  fc.assert(property, { ...seeded, numRuns: 300 });
});

test("a message to a user is for that user and its sender alone", () => {
  const user = fc.constantFrom("al", "Al", "al@n1", "al@corp", "CORP\\al", "1000");
  const node = fc.constantFrom("n1", "n2", "corp");
  const person = fc.record({ user, node });
  const property = fc.property(person, person, person, (sender, addressee, reader) => {
    const from = `${sender.user}@${sender.node}`;
    const isSender = reader.user === sender.user;
    const isNamed = reader.user === addressee.user;
    expect(canRead(parseAddress({ from, to: canonical(`@${addressee.user}`) }), reader)).toBe(
      isSender || isNamed,
    );
    expect(
      canRead(parseAddress({ from, to: canonical(`${addressee.user}@${addressee.node}`) }), reader),
    ).toBe(isSender || (isNamed && reader.node === addressee.node));
  });
  fc.assert(property, seeded);
});
