import type { ChatError } from "../../errors.js";
import type { TokenInfo } from "../../protocol/api/tokens.js";
import type { Blocks } from "../admin/blocks.js";
import type { Tokens } from "./tokens.js";

type Listener = (reason: ChatError) => void;

/** Expiry goes by the wall clock, which can jump, so it is polled instead of timed. */
const checkIntervalMs = 1000;

/** Tells the holders of open connections when their token stops being valid. */
export class TokenMonitor {
  readonly #inUse = new Map<string, { token: TokenInfo; listeners: Set<Listener> }>();
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly tokens: Pick<Tokens, "refusalOf" | "onRevoked">,
    blocks: Pick<Blocks, "onBlocked">,
  ) {
    blocks.onBlocked(() => this.#checkAll());
    tokens.onRevoked((id) => this.#checkSoon([id]));
  }

  /** Throws if the token is refused now. */
  check(token: TokenInfo): void {
    const refusal = this.tokens.refusalOf(token);
    if (refusal) throw refusal;
  }

  /** Returns a function that stops the watch. */
  watch(token: TokenInfo, listener: Listener): () => void {
    const { listeners } = this.#inUse.get(token.id) ?? { listeners: new Set<Listener>() };
    this.#inUse.set(token.id, { token, listeners: listeners.add(listener) });
    this.#timer ??= setInterval(() => this.#checkAll(), checkIntervalMs).unref();
    return () => {
      if (!listeners.delete(listener) || listeners.size > 0) return;
      this.#inUse.delete(token.id);
      if (this.#inUse.size > 0) return;
      clearInterval(this.#timer);
      this.#timer = undefined;
    };
  }

  #checkAll(): void {
    this.#checkSoon([...this.#inUse.keys()]);
  }

  /** The check is deferred, so that no connection is closed in the middle of the change that ends it. */
  #checkSoon(ids: string[]): void {
    queueMicrotask(() => {
      for (const id of ids) {
        const used = this.#inUse.get(id);
        const refusal = used && this.tokens.refusalOf(used.token);
        if (refusal) for (const listener of used.listeners) listener(refusal);
      }
    });
  }
}
