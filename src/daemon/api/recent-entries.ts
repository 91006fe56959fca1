import type { Messages } from "../messaging/messages.js";

export type StoredEntry = ReturnType<Messages["get"]>;

export interface RecentEntry extends StoredEntry {
  /** The notification of a small message, once it has been made for any subscriber. */
  line: string | undefined;
}

const maxBytes = 4 * 1024 * 1024;
const entryOverheadBytes = 256;
/** An entry is kept only briefly, so that a reader who was away is not given text that has since been erased. */
const keptMs = 500;

/** The entries of the latest commits, from which subscribers that keep up are served without reading the store. */
export class RecentEntries {
  /** Entries age in two generations, so that dropping the older costs nothing. */
  #older: RecentEntry[] = [];
  #newer: RecentEntry[] = [];
  #newerBytes = 0;
  #timer: NodeJS.Timeout | undefined;

  add(recent: RecentEntry): void {
    const follows = recent.position === (this.#newer[0]?.position ?? recent.position) + this.#newer.length;
    if (!follows || this.#newerBytes >= maxBytes / 2) this.#age();
    this.#newer.push(recent);
    this.#newerBytes += recent.entry.text.length + entryOverheadBytes;
    this.#timer ??= setTimeout(this.#expire, keptMs).unref();
  }

  at(position: number): RecentEntry | undefined {
    const entries = position >= (this.#newer[0]?.position ?? position + 1) ? this.#newer : this.#older;
    const index = position - (entries[0]?.position ?? 0);
    return index >= 0 ? entries[index] : undefined;
  }

  /** Called when every subscriber has had every entry. They then die young, which is when they are cheapest to collect. */
  clear(): void {
    this.#age();
    this.#older = [];
  }

  #age(): void {
    this.#older = this.#newer;
    this.#newer = [];
    this.#newerBytes = 0;
  }

  readonly #expire = (): void => {
    this.#age();
    this.#timer = this.#older.length > 0 ? setTimeout(this.#expire, keptMs).unref() : undefined;
  };
}
