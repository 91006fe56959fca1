import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import { expect, test } from "vitest";
import { migrations } from "../../src/daemon/store/database/schema.js";
import { Cluster, canSwitchUser, until } from "../support/cluster.js";
import { listen } from "./probes.js";

const formats = migrations.map((_, index) => index + 1);
const fixture = (name) => readFileSync(new URL(`formats/${name}`, import.meta.url), "utf8");
const schemaOf = (sql) =>
  new Database(":memory:").exec(sql).prepare("SELECT sql FROM sqlite_schema ORDER BY name").all();

test.each(formats)("the steps up to format %i still make what was released", (format) => {
  expect(schemaOf(migrations.slice(0, format).join(";"))).toEqual(schemaOf(fixture(`${format}.sql`)));
});

test("the migration from format 1 moves deleted messages from a user's bytes to their remains", () => {
  const db = new Database(":memory:").exec(fixture("1.sql")).exec(migrations[1]);
  expect(db.prepare("SELECT * FROM usage").raw().all()).toEqual([
    [":imports", 168, 0],
    ["bin", 522, 0],
    ["daemon", 837 - 2 * 160, 2 * 80],
  ]);
});

test.runIf(canSwitchUser || process.env.CI).each(formats)(
  "a store of format %i opens whole",
  async (format) => {
    const { history, rooms } = JSON.parse(fixture(`${format}.json`));
    const withFile = history.find(({ file }) => file);
    const cluster = new Cluster();
    const node = await cluster.add({ start: false });
    mkdirSync(join(node.stateDir, "files"), { recursive: true, mode: 0o700 });
    new Database(join(node.stateDir, "messages.db")).exec(fixture(`${format}.sql`)).close();
    writeFileSync(join(node.stateDir, "files", withFile.file.sha256), "1,2,3\n");
    await node.start();

    const client = await node.connect({ user: "daemon" });
    expect((await client.call("history", {})).messages).toMatchObject(history);
    expect((await client.call("rooms", {})).rooms).toMatchObject(rooms);
    expect((await client.call("history", { search: "step" })).messages).toMatchObject([
      { text: "step 2, for daemon" },
    ]);
    expect(atob((await client.call("file.read", { id: withFile.id, offset: 0 })).data)).toBe("1,2,3\n");
    expect((await client.call("scheduled", {})).messages).toMatchObject(
      format >= 5 ? [{ text: "renew the key", at: "2100-01-01T00:00:00.000Z" }] : [],
    );
    const again = await node.call("import", {
      to: "#ops",
      from: "ci",
      via: "east",
      key: "build-12",
      text: "again",
    });
    expect(again).toMatchObject({ text: "imported", duplicate: true });
    const seen = await listen(client, { after: history.at(-2).cursor });
    await until(() => seen[0]?.text === "still queued");

    const other = await cluster.add({ peers: [node] });
    expect(await client.call("wait", { id: history.at(-1).id })).toEqual({ nodes: [other.name] });
  },
);
