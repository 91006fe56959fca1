import { closeSync, openSync, readFileSync, writeSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { complete, type Steps } from "../../src/daemon/store/workers/serve-tasks.js";
import { SearchFixture } from "./fixture.js";

const unreadOf = (store: SearchFixture) =>
  store.queries.unread({
    ...store.scope,
    interests: { user: "ana", node: "here", highlights: [], ignored: [] },
    read: { starts: new Map([[1, 0]]), marks: new Map(), seen: new Set() },
    notes: [],
  });

describe.each(["scanning", "the index"])("a search by %s", (way) => {
  test.each([
    ["\x1b[31mERROR\x1b[0m disk", ["error", "ERROR disk"], ["31m", "31mERROR"]],
    ["\x1b[1mE\x1b[0mRROR: \x1b[32mPASS\x1b(B\x1b[m", ["ERROR:", "pass"], ["32m"]],
    ["step 1/3\b\b\b2/3", ["2/3", "1/3"], ["3/3"]],
    ["first\rsecond\rthird!", ["first", "third"], ["thirds"]],
    ["节点gpu07已经下线了", ["gpu07", "GPU07 下线", "节点gpu07"], ["gpu0", "gpu07 上线"]],
    ["ノードgpu07が停止 gpu08에서 เครื่องgpu09ล่ม", ["gpu07", "gpu08", "gpu09"], ["gpu"]],
    ["Café cafe\u0301s ΟΔΟΣ 5 µs Узел", ["cafe", "CAFÉS", "οδος", "μs", "узел"], ["caf", "узе"]],
    [`${"\x1b[2Kpad ".repeat(9000)}\x1b[1mE\x1b[0mND`, ["end"], ["2kpad"]],
  ])("sees text %# as its reader does", (text, found, missed) => {
    const store = new SearchFixture();
    store.add(text);
    if (way === "the index") store.index();
    expect([...found, ...missed].filter((words) => store.find(words).length > 0)).toEqual(found);
  });

  test("finds a message by its newest text and file, also once its own text is pruned", () => {
    const store = new SearchFixture();
    const message = store.add("draft", { file: "a.bin" });
    store.edit(message, "second", { file: "b.bin" });
    store.edit(message, "final");
    for (const pruned of [0, message]) {
      store.prune(pruned);
      if (way === "the index") store.index();
      const searches = ["final b.bin", "bin", "a.bin", "draft", "second"];
      expect(searches.map((words) => store.find(words))).toEqual([[message], [message], [], [], []]);
    }
    expect(complete(unreadOf(store))).toEqual([]);
  });
});

test("every page agrees with a plain filter, whatever was edited, deleted, pruned or indexed", () => {
  const text = fc.subarray(["red", "green", "blue", "红"], { minLength: 1 }).map((words) => words.join(" "));
  const action = fc.constantFrom("add", "add", "add", "edit", "delete", "index", "scrub", "prune", "gap");
  const change = fc.record({ action, text, n: fc.nat(99) });
  const query = fc.record({
    words: fc.option(text, { nil: undefined }),
    audiences: fc.subarray([1, 2, 3], { minLength: 1 }),
    entries: fc.constantFrom(0, 1e9),
    limit: fc.integer({ min: 1, max: 5 }),
    start: fc.constantFrom("oldest", "newest", "before", "after", "last"),
    since: fc.option(fc.nat(60), { nil: undefined }),
    until: fc.option(fc.integer({ min: 40, max: 99 }), { nil: undefined }),
    n: fc.nat(12),
  });
  const changes = fc.array(change, { minLength: 20, maxLength: 50 });
  const property = fc.property(
    changes,
    fc.array(query, { minLength: 30, maxLength: 30 }),
    (changes, queries) => {
      const store = new SearchFixture();
      let messages = [];
      for (const [index, { action, text, n }] of changes.entries()) {
        const chosen = messages[n % messages.length];
        const place = { stamp: n * 1000 + index + 1, audience: (n % 3) + 1 };
        if (action === "add") messages.push({ ...place, text, position: store.add(text, place), edit: 0 });
        // Unused positions make the index start a new shard.
        else if (action === "gap") store.scope.through += n > 80 ? 70_000 : 2047;
        else if (action === "index") store.index();
        else if (action === "scrub" && store.indexFiles.length > 0) store.writer.scrub(store.scope);
        else if (action === "prune" && messages[0]?.position > store.scope.pruned) {
          store.prune(messages[0].position);
          messages = messages.filter(({ position, edit }) => Math.max(position, edit) > store.scope.pruned);
        } else if (action === "edit" && chosen?.text) {
          if (chosen.edit && n % 2) store.blank(chosen.edit);
          Object.assign(chosen, {
            text,
            edit: store.edit(chosen.position, text, { audience: chosen.audience }),
          });
        } else if (action === "delete" && chosen) {
          store.delete(chosen.position, { audience: chosen.audience });
          chosen.text = "";
        }
      }
      for (const { words, start, n, ...query } of queries) {
        const { audiences, limit, since = 0, until = 99 } = query;
        const all = messages
          .filter(
            ({ audience, stamp }) =>
              audiences.includes(audience) && stamp >= since * 1000 && stamp <= until * 1000 + 999,
          )
          .filter(({ text }) => words?.split(" ").every((word) => text.includes(word)) ?? true)
          .sort((a, b) => a.stamp - b.stamp);
        const from = [n * 8000, "z"];
        const [options, expected] = {
          oldest: [{}, all],
          newest: [{ forward: false }, all.toReversed()],
          before: [{ forward: false, from }, all.filter(({ stamp }) => stamp < n * 8000).reverse()],
          after: [{ from }, all.filter(({ stamp }) => stamp > n * 8000)],
          last: [{ last: n + 1 }, all.slice(-n - 1)],
        }[start];
        expect(store.find(words, { ...query, ...options })).toEqual(
          expected.slice(0, limit).map(({ position }) => position),
        );
      }
      expect(store.reader.takeFailure()).toBeUndefined();
    },
  );
  fc.assert(property, { seed: 7471, numRuns: 15 });
});

test("a long query holds no transaction between its steps, and is still right", () => {
  const store = new SearchFixture();
  store.addMany(40_000, (n) => (n % 10_000 === 0 ? "\x1b[1m@ana\x1b[0m 红 rare" : "common"));
  const run = <Result>(steps: Steps<Result>): Result => {
    for (let count = 0; ; count++) {
      const step = steps.next();
      if (count === 5) expect(store.db.pragma("wal_checkpoint(TRUNCATE)", { simple: true })).toBe(0);
      if (!step.done) continue;
      expect(count).toBeGreaterThan(15);
      return step.value;
    }
  };
  const rare = [1, 10_001, 20_001, 30_001];
  expect(run(store.pageSteps("rare"))).toEqual(rare);
  expect(run(store.pageSteps("红"))).toEqual(rare);
  expect(run(store.pageSteps(undefined, { last: 39_000, limit: 2 }))).toEqual([1001, 1002]);
  expect(run(store.pageSteps(undefined, { until: 2, forward: false }))).toEqual([2, 1]);
  expect(run(unreadOf(store))).toEqual([{ audience: 1, unread: 40_000, mentions: 4, first: 1 }]);
  expect(run(store.queries.firstPosition({ ...store.scope, audiences: [1], last: 39_000 }))).toBe(1001);
});

test("queries and the index skip a damaged page of the store, and report it", () => {
  const store = new SearchFixture();
  store.addMany(3000, (n) => (n === 1500 ? "doomed" : `word ${n % 1000 === 1 ? "rare" : "common"}`));
  store.db.pragma("wal_checkpoint(TRUNCATE)");
  const page = Math.floor(readFileSync(store.db.name).indexOf("doomed") / 4096);
  const file = openSync(store.db.name, "r+");
  writeSync(file, Buffer.alloc(4096, 0xff), 0, 4096, page * 4096);
  closeSync(file);
  store.db.pragma("shrink_memory");

  const [{ unread }] = complete(unreadOf(store));
  expect(unread).toBeGreaterThan(2900);
  expect(unread).toBeLessThan(3000);
  expect([store.damaged.clear(), store.find("rare"), store.damaged.clear()]).toEqual([
    true,
    [2, 1002, 2002],
    true,
  ]);
  expect([store.index(), store.damaged.clear(), store.find("rare")]).toEqual([3000, true, [2, 1002, 2002]]);
  expect(store.reader.takeFailure()).toBeUndefined();
});
