import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { openDatabase } from "../../src/daemon/store/database/schema.js";
import { IndexReader } from "../../src/daemon/store/search/index-reader.js";
import { IndexWriter } from "../../src/daemon/store/search/index-writer.js";
import { openStore } from "../../src/daemon/store/search/message-reader.js";
import { Queries } from "../../src/daemon/store/search/queries.js";
import { parseSearch } from "../../src/daemon/store/search/words.js";
import { SharedFlag } from "../../src/daemon/store/search/worker-data.js";
import { complete } from "../../src/daemon/store/workers/serve-tasks.js";
import { formatMessageId } from "../../src/protocol/model/ids.js";
import { cleanUp, tempDir } from "../support/cleanup.js";

const log = "aaaaaaaaaaaa";

/** A real messages.db whose rows the test writes, with the queries and the index running in the test's thread. */
export class SearchFixture {
  readonly dir = tempDir();
  readonly db = openDatabase(join(this.dir, "messages.db"));
  readonly indexPath = join(this.dir, "search.db");
  readonly scope = { pruned: 0, through: 0 };
  readonly damaged = new SharedFlag();
  readonly #readable = new SharedFlag();
  readonly reader = new IndexReader(this.indexPath, this.#readable);
  readonly queries = new Queries(this.db, this.damaged.set, this.reader);
  readonly writer: IndexWriter;
  readonly #insert = this.db.prepare(
    `INSERT INTO entries (pos, log, seq, stamp, time, arrived, kind, thread, erased, user, level, ref, extra, text)
    VALUES (@pos, '${log}', @pos, @stamp, floor(@stamp / 1000), 0, @kind, @audience, 0, 'bob', 'info', @ref, @extra, @text)`,
  );

  constructor(retainBytes = 2 ** 30) {
    this.db.exec(`PRAGMA synchronous = OFF; INSERT INTO starts VALUES (0, '${log}')`);
    this.writer = new IndexWriter(openStore(this.db.name), this.indexPath, retainBytes, this.damaged.set);
    cleanUp(() => {
      for (const open of [this.reader, this.writer, this.db]) open.close();
    });
  }

  /** Returns the entry's position. `of` is the position of the message that it refers to. */
  add(text: string, { stamp = 0, audience = 1, kind = 0, of = 0, file = "" } = {}): number {
    const pos = ++this.scope.through;
    const ref = of ? formatMessageId(log, of) : null;
    const extra = file ? JSON.stringify({ file: { name: file, size: 1, sha256: "0".repeat(64) } }) : null;
    this.#insert.run({ pos, stamp: stamp || pos * 1000, kind, audience, ref, extra, text });
    return pos;
  }

  addMany(count: number, textOf: (n: number) => string): void {
    this.db.transaction(() => {
      for (let n = 0; n < count; n++) this.add(textOf(n));
    })();
  }

  edit(of: number, text: string, options = {}): number {
    const position = this.add(text, { ...options, kind: 1, of });
    this.db.prepare("REPLACE INTO revisions VALUES (?, ?)").run(of, position);
    return position;
  }

  delete(of: number, options = {}): void {
    const erase =
      "UPDATE entries SET erased = 1, text = '', extra = NULL WHERE pos = ? OR (ref = ? AND kind = 1)";
    this.db.prepare(erase).run(of, formatMessageId(log, of));
    this.add("", { ...options, kind: 2, of });
  }

  /** Leaves of a superseded revision what the store leaves. */
  blank(position: number): void {
    this.db.prepare("UPDATE entries SET kind = 254, ref = NULL, text = '' WHERE pos = ?").run(position);
  }

  /** A message that has a later revision stays, with an empty text. */
  prune(through: number): void {
    this.db.exec(`DELETE FROM revisions WHERE edit <= ${through};
      DELETE FROM entries WHERE pos <= ${through} AND pos NOT IN (SELECT original FROM revisions);
      UPDATE entries SET text = '' WHERE pos <= ${through}`);
    this.scope.pruned = through;
  }

  index(): number {
    if (!existsSync(this.indexPath)) this.writer.create(this.scope);
    this.#readable.set();
    for (;;) {
      const { indexed, more } = this.writer.advance(this.scope);
      if (!more) return indexed;
    }
  }

  pageSteps(words: string | undefined, query = {}) {
    const search = words === undefined ? undefined : parseSearch(words);
    return this.queries.page({
      ...this.scope,
      audiences: [1],
      entries: 0,
      limit: 1000,
      forward: true,
      criteria: search && { search },
      ...query,
    });
  }

  find(words: string | undefined, query = {}): number[] {
    return complete(this.pageSteps(words, query));
  }

  get indexFiles(): string[] {
    return readdirSync(this.dir).flatMap((name) =>
      name.startsWith("search.db") ? [join(this.dir, name)] : [],
    );
  }

  get indexBytes(): number {
    return this.indexFiles.reduce((sum, path) => sum + statSync(path).size, 0);
  }

  indexHolds(word: string): boolean {
    return this.indexFiles.some((path) => readFileSync(path).includes(word));
  }
}
