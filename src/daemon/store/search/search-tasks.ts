import { dirname, join } from "node:path";
import Database from "better-sqlite3";
import { codeOf } from "../../../errors.js";
import { type FirstPositionQuery, type PageQuery, Queries, type UnreadQuery } from "./queries.js";
import { SearchIndex } from "./search-index.js";

/** The tasks that the worker thread can run. It has its own connection to the database. */
export class SearchTasks {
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

  index(through: number): number {
    return this.#withIndex((index) => index.advance(through));
  }

  scrub(_: null): null {
    this.#withIndex((index) => index.scrub());
    return null;
  }

  drop(_: null): null {
    if (this.#index) this.#db.exec("DETACH search");
    this.#index = undefined;
    SearchIndex.remove(this.#indexPath);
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

  firstPosition(query: FirstPositionQuery): number | null {
    return this.#queries.firstPosition(query);
  }

  close(): void {
    this.#db.close();
  }

  /** If the index turns out to be damaged, this deletes it and tries once more with a new one. */
  #withIndex<T>(use: (index: SearchIndex) => T, mayRetry = true): T {
    try {
      this.#index ??= new SearchIndex(this.#db, this.#indexPath);
      return use(this.#index);
    } catch (error) {
      const attached = this.#db.prepare("SELECT 1 FROM pragma_database_list WHERE name = 'search'").get();
      if (attached) this.#db.exec("DETACH search");
      this.#index = undefined;
      if (!mayRetry || !/^SQLITE_(CORRUPT|NOTADB)/.test(codeOf(error) ?? "")) throw error;
      SearchIndex.remove(this.#indexPath);
      return this.#withIndex(use, false);
    }
  }
}
