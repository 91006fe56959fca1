import type { ChatError } from "../errors.js";
import type { Method } from "../protocol/api/methods.js";

export interface PendingCall {
  method: Method;
  params: unknown;
  resolve(result: unknown): void;
  reject(error: ChatError): void;
}

/**
 * The calls that are waiting for an answer, by request id. Ids are reused once they are answered, because
 * a Map whose keys are always new keeps its old tables alive, with every answer, until a full collection.
 */
export class PendingCalls {
  readonly #slots: (PendingCall | undefined)[] = [];
  readonly #freeIds: number[] = [];

  get size(): number {
    return this.#slots.length - this.#freeIds.length;
  }

  /** Returns the request id to send. */
  add(call: PendingCall): number {
    const id = this.#freeIds.pop() ?? this.#slots.length + 1;
    this.#slots[id - 1] = call;
    return id;
  }

  take(id: number): PendingCall | undefined {
    const call = this.#slots[id - 1];
    if (!call) return undefined;
    this.#slots[id - 1] = undefined;
    this.#freeIds.push(id);
    return call;
  }

  takeAll(): PendingCall[] {
    return this.#slots.flatMap((_, slot) => this.take(slot + 1) ?? []);
  }
}
