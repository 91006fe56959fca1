import { deflateRawSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { limits } from "../../src/limits.js";
import { latestStamp } from "../../src/protocol/model/entry.js";
import { encodeFrame, FrameReader, ProtocolError } from "../../src/protocol/wire/codec.js";

const seeded = { seed: 7471, numRuns: 200 };

const count = fc.maxSafeNat();
const id = fc.stringMatching(/^[0-9a-z]{12}$/);
const node = fc.stringMatching(/^[a-z][a-z0-9.-]{0,20}$/);
const awkward = fc.constantFrom('"', "\\", "[", "{", "]", "\n", "\0", "\ud800", "\u2028", "👩‍🔬");
const text = fc.oneof(
  fc.string({ unit: "binary" }),
  fc.string({ unit: awkward, maxLength: 60, size: "max" }),
);
const plain = <T>(model: { [K in keyof T]: fc.Arbitrary<T[K]> }) =>
  fc.record(model, { noNullPrototype: true });
const frameOf = (t: string, fields) => plain({ t: fc.constant(t), ...fields });
const logFields = { id, origin: node, dest: fc.option(node), born: count };
const positions = fc.array(fc.tuple(id, count), { maxLength: 4 });
const entry = plain({
  stamp: fc.oneof(fc.nat(), fc.constant(latestStamp)),
  time: fc.nat(),
  kind: fc.nat(255),
  user: text,
  to: text,
  level: fc.constantFrom("info", "warn", "error"),
  text,
  ref: fc.option(id),
  extra: fc.option(text),
  erased: fc.boolean(),
});
const frame = fc.oneof(
  frameOf("entries", {
    token: count,
    log: id,
    born: count,
    seq: count,
    mark: count,
    entries: fc.array(entry, { maxLength: 4 }),
  }),
  frameOf("heads", {
    logs: fc.array(plain({ ...logFields, head: count, floor: count }), { maxLength: 3 }),
    known: positions,
    skipped: positions,
    all: fc.boolean(),
  }),
  frameOf("want", { token: count, origin: node, dest: fc.option(node), have: positions }),
  frameOf("gap", { token: count, log: plain(logFields), through: count }),
  frameOf("bye", { reason: text }),
  frameOf("routed", {
    path: fc.array(node, { minLength: 1, maxLength: 4 }),
    body: plain({ t: text }),
    data: fc.uint8Array({ minLength: 1, maxLength: 300 }).map((bytes) => Buffer.from(bytes)),
  }),
);
const cuts = fc.array(fc.integer({ min: 1, max: 200 }), { minLength: 1 });

function read(bytes: Buffer, sizes = [bytes.length], reader = new FrameReader()) {
  const frames = [];
  for (let at = 0, turn = 0; at < bytes.length; turn++) {
    const size = sizes[turn % sizes.length];
    reader.push(bytes.subarray(at, at + size), (found) => frames.push(found));
    at += size;
  }
  return frames;
}

function header(jsonBytes: number, dataBytes: number): Buffer {
  const bytes = Buffer.alloc(8);
  bytes.writeUInt32BE(jsonBytes, 0);
  bytes.writeUInt32BE(dataBytes, 4);
  return bytes;
}

const framed = (json: string) => Buffer.concat([header(Buffer.byteLength(json), 0), Buffer.from(json)]);

/** Returns the frames, or null after a ProtocolError. Any other error would end the daemon, and so fails the test. */
function readOrRefuse(bytes: Buffer, sizes?: number[]) {
  try {
    return read(bytes, sizes);
  } catch (error) {
    if (error instanceof ProtocolError) return null;
    throw error;
  }
}

test("frames come back the same, wherever the stream is cut", () => {
  const property = fc.property(fc.array(frame, { maxLength: 6 }), cuts, (frames, sizes) => {
    expect(read(Buffer.concat(frames.map(encodeFrame)), sizes)).toEqual(frames);
  });
  fc.assert(property, seeded);
});

test("a sender's batch travels as its texts, and comes back the same wherever a field changes", () => {
  const first = {
    stamp: 5,
    time: 9,
    kind: 0,
    user: "alice",
    to: "#ops",
    level: "info",
    ref: null,
    extra: null,
    erased: false,
  };
  const batchOf = (entries) =>
    ({ t: "entries", token: 1, log: "0123456789ab", born: 1, seq: 1, mark: 0, entries }) as const;
  const steps = (texts: string[]) => texts.map((text, at) => ({ ...first, stamp: first.stamp + at, text }));
  expect(encodeFrame(batchOf(steps(["a", "b", "c"]))).toString()).toContain('null,null,0],"b","c"]');

  const field = fc.constantFrom(...Object.keys(first));
  const property = fc.property(
    fc.array(text, { minLength: 2 }),
    entry,
    field,
    fc.nat(),
    (texts, other, name, at) => {
      const entries = steps(texts);
      entries[at % entries.length][name] = other[name];
      expect(read(encodeFrame(batchOf(entries)))).toEqual([batchOf(entries)]);
    },
  );
  fc.assert(property, seeded);
});

test("a bare text must follow a plain message, within the limits", () => {
  const row = (stamp: number, kind = 0) => [stamp, 9, kind, "alice", "#ops", "info", "a", null, null, 0];
  const readRows = (rows) =>
    readOrRefuse(
      framed(JSON.stringify({ t: "entries", token: 1, log: "0123456789ab", born: 1, seq: 1, mark: 0, rows })),
    );
  const texts = Array(limits.frameEntries - 1).fill("");
  expect(readRows([row(5), ...texts])[0].entries).toHaveLength(limits.frameEntries);
  expect(readRows([row(5), ...texts, ""])).toBeNull();
  expect(readRows(["b"])).toBeNull();
  expect(readRows([row(5, 1), "b"])).toBeNull();
  expect(readRows([row(latestStamp), "b"])).toBeNull();
  expect(readRows([row(5), "b".repeat(limits.textBytes + 1)])).toBeNull();
});

test("a stream that ends early gives only its whole frames", () => {
  const property = fc.property(frame, frame, fc.nat(), (first, second, at) => {
    const rest = encodeFrame(second);
    expect(read(Buffer.concat([encodeFrame(first), rest.subarray(0, at % rest.length)]))).toEqual([first]);
  });
  fc.assert(property, seeded);
});

test("damaged bytes are read or refused, alike wherever the stream is cut", () => {
  const damage = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 3 });
  const property = fc.property(
    fc.array(frame, { minLength: 1, maxLength: 3 }),
    damage,
    cuts,
    (frames, changes, sizes) => {
      const bytes = Buffer.concat(frames.map(encodeFrame));
      for (const [at, value] of changes) bytes[at % bytes.length] = value;
      expect(readOrRefuse(bytes, sizes)).toEqual(readOrRefuse(bytes));
    },
  );
  fc.assert(property, seeded);
});

test("with any value in any field, a frame is refused, or can be passed on unchanged", () => {
  const property = fc.property(frame, fc.nat(), fc.jsonValue({ maxDepth: 3 }), (sound, which, value) => {
    const bytes = encodeFrame(sound);
    const fields = JSON.parse(bytes.toString("utf8", 8, 8 + bytes.readUInt32BE(0)));
    const holder = fields.rows?.[0] && which % 2 ? fields.rows[0] : fields;
    const keys = Object.keys(holder);
    holder[keys[(which >> 1) % keys.length]] = value;
    const frames = readOrRefuse(framed(JSON.stringify(fields))) ?? [];
    expect(read(Buffer.concat(frames.map(encodeFrame)))).toEqual(frames);
  });
  fc.assert(property, { ...seeded, numRuns: 600 });
});

test("a length past the limit is refused from the header alone", () => {
  const length = fc.integer({ min: 0, max: 2 ** 32 - 1 });
  const property = fc.property(length, length, (jsonBytes, dataBytes) => {
    fc.pre(jsonBytes + dataBytes > limits.frameBytes);
    expect(() => read(header(jsonBytes, dataBytes), [1])).toThrow(/past the limit/);
  });
  fc.assert(property, seeded);
  expect(read(header(limits.frameBytes - 8, 0))).toEqual([]);
  expect(() => read(header(limits.frameBytes - 8, 1))).toThrow(ProtocolError);
});

test("the largest text fits in a frame, however it is escaped", () => {
  const [sample] = fc.sample(entry, { seed: seeded.seed, numRuns: 1 });
  const entries = [{ ...sample, text: "\x01".repeat(limits.textBytes) }];
  const large = { t: "entries", token: 1, log: "0123456789ab", born: 1, seq: 1, mark: 0, entries } as const;
  expect(read(encodeFrame(large), [65_536])).toEqual([large]);
});

test("types and fields from a later release are passed over", () => {
  const later = [
    '{"t":"vote"}',
    '{"t":"constructor"}',
    '{"t":"__proto__"}',
    '{"t":"ping","id":1,"colour":"red"}',
  ];
  expect(read(Buffer.concat(later.map(framed)))).toEqual([{ t: "ping", id: 1 }]);
});

test("nesting is refused just past its limit", () => {
  const nested = (depth: number) =>
    framed(`{"t":"ping","id":1,"x":${"[".repeat(depth - 1)}${"]".repeat(depth - 1)}}`);
  expect(read(nested(limits.jsonDepth))).toHaveLength(1);
  for (const depth of [limits.jsonDepth + 1, 1_000_000])
    expect(() => read(nested(depth))).toThrow(/nests deeper/);
});

test.each(["", "null", "7", "[]", '{"t":7}', '{"t":"ping"}', '{"t":"entries"}'])("%j is refused", (json) => {
  expect(() => read(framed(json))).toThrow(ProtocolError);
});

test("a long list is packed only for a peer that can unpack it, and a packed frame has a limit", () => {
  const known = Array.from({ length: 500 }, (_, at) => ["04zk85sctr99", at]);
  const frame = { t: "heads", logs: [], known, all: true };
  const [plain, packed] = [encodeFrame(frame), encodeFrame(frame, true)];
  expect([plain.includes("04zk85sctr99"), packed.length < plain.length / 3]).toEqual([true, true]);
  const frames = [];
  new FrameReader().push(packed, (each) => frames.push(each));
  expect(frames).toEqual([frame]);
  const bomb = encodeFrame({ t: "packed", data: deflateRawSync(Buffer.alloc(9 * 1024 * 1024, " ")) });
  expect(() => new FrameReader().push(bomb, () => {})).toThrow(/too large/);
});
