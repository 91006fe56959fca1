import { dirname, join } from "node:path";
import Database from "better-sqlite3";
import { codeOf } from "../../../errors.js";
import { type PageQuery, Queries, type StartQuery, type UnreadQuery } from "../search/queries.js";
import { SearchIndex } from "../search/search-index.js";

export type JobName = "checkpoint" | "index" | "scrub" | "page" | "unread" | "start";
export type JobInput<N extends JobName> = Parameters<Jobs[N]>[0];
export type JobOutput<N extends JobName> = ReturnType<Jobs[N]>;

/** What the worker does, on a connection of its own. */
export class Jobs {
  readonly #db: Database.Database;
  readonly #queries: Queries;
  readonly #indexPath: string;
  #index: SearchIndex | undefined;

  constructor(path: string) {
    this.#db = new Database(path, { fileMustExist: true, timeout: 2000 });
    this.#db.exec("PRAGMA synchronous = NORMAL; PRAGMA cache_size = -4096; PRAGMA temp_store = MEMORY");
    this.#queries = new Queries(this.#db);
    this.#indexPath = join(dirname(path), "search.db");
  }

  checkpoint(_: null): null {
    // The second pass takes what came during the first, which leaves the main thread little to do.
    for (let pass = 0; pass < 2; pass++) this.#db.pragma("main.wal_checkpoint(PASSIVE)");
    return null;
  }

  index(newest: number): number {
    return this.#withIndex((index) => index.advance(newest));
  }

  scrub(_: null): null {
    this.#withIndex((index) => index.scrub());
    return null;
  }

  page(query: PageQuery): number[] {
    if (!query.search?.match) return this.#queries.page(query);
    return this.#withIndex((index) => {
      while (index.advance(query.through) < query.through);
      return this.#queries.page(query);
    });
  }

  unread(query: UnreadQuery): ReturnType<Queries["unread"]> {
    return this.#queries.unread(query);
  }

  start(query: StartQuery): number | null {
    return this.#queries.start(query);
  }

  close(): void {
    this.#db.close();
  }

  /** A damaged index is thrown away and made again. */
  #withIndex<T>(use: (index: SearchIndex) => T, again = true): T {
    try {
      this.#index ??= new SearchIndex(this.#db, this.#indexPath);
      return use(this.#index);
    } catch (error) {
      const attached = this.#db.prepare("SELECT 1 FROM pragma_database_list WHERE name = 'search'").get();
      if (attached) this.#db.exec("DETACH search");
      this.#index = undefined;
      if (!again || !/^SQLITE_(CORRUPT|NOTADB)/.test(codeOf(error) ?? "")) throw error;
      SearchIndex.remove(this.#indexPath);
      return this.#withIndex(use, false);
    }
  }
}
