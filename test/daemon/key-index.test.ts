import Database from "better-sqlite3";
import { expect, test } from "vitest";
import { migrations } from "../../src/daemon/store/database/schema.js";
import { KeyIndex } from "../../src/daemon/store/log/key-index.js";
import { OnceKeys } from "../../src/daemon/store/log/once-keys.js";
import { Random } from "../../src/random.js";

test("the index finds every key that it holds and forgets the rest, as it grows and shrinks", () => {
  const random = new Random(19);
  const index = new KeyIndex();
  const rows = Array.from({ length: 20_000 }, (_, at) => at + 1);
  for (const row of rows) index.add(`key ${row}`, row);
  const kept = new Set(rows.filter(() => random.chance(0.03)));
  for (const row of rows) if (!kept.has(row)) index.remove(`key ${row}`, row);
  expect(rows.filter((row) => index.candidates(`key ${row}`).includes(row))).toEqual([...kept]);
});

test("a rollback undoes the keys that were added and dropped, and a new start finds the same", () => {
  const db = new Database(":memory:").exec(migrations.join(";"));
  const keys = new OnceKeys(db, () => false);
  const used = (name, expires) => ({
    key: `ann ${name}`,
    id: name,
    expires,
    lasting: false,
    messages: 1,
    number: 0,
  });
  const names = Array.from({ length: 150 }, (_, at) => `old${at}`);
  keys.add(names.map((name) => used(name, 10)));
  keys.onCommitted();
  db.exec("BEGIN");
  keys.sweep(20);
  keys.add([used("new", 30)]);
  expect([keys.total, keys.find("ann old0", 0), keys.find("ann new", 0)?.id]).toEqual([1, null, "new"]);
  db.exec("ROLLBACK");
  keys.onRolledBack();
  for (const each of [keys, new OnceKeys(db, () => false)]) {
    expect([each.countOf("ann"), each.find("ann new", 0), each.nextExpiry]).toEqual([150, null, 10]);
    expect(names.map((name) => each.find(`ann ${name}`, 0)?.id)).toEqual(names);
  }
});
