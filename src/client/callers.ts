import type { ChatError } from "../errors.js";

export interface Caller {
  resolve(result: unknown): void;
  reject(error: ChatError): void;
}

/**
 * The calls that await an answer, by request id. An id is used again once it is answered: a Map of
 * ever new keys keeps its old tables alive, and with them every answer, until a full collection.
 */
export class Callers {
  readonly #slots: (Caller | undefined)[] = [];
  readonly #free: number[] = [];

  get size(): number {
    return this.#slots.length - this.#free.length;
  }

  /** Gives the id. */
  add(caller: Caller): number {
    const id = this.#free.pop() ?? this.#slots.length + 1;
    this.#slots[id - 1] = caller;
    return id;
  }

  take(id: number): Caller | undefined {
    const caller = this.#slots[id - 1];
    if (!caller) return undefined;
    this.#slots[id - 1] = undefined;
    this.#free.push(id);
    return caller;
  }

  takeAll(): Caller[] {
    return this.#slots.flatMap((_, slot) => this.take(slot + 1) ?? []);
  }
}
