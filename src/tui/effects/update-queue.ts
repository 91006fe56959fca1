import type { Model } from "../state/model.js";
import type { Effect, State, Transition } from "../state/state.js";

/** `shown` is the state that the user saw before this batch. */
export type Update = (state: State, shown: State) => Transition;

const shortestPauseMs = 50;
const longestPauseMs = { reading: 250, typing: 750 };
/** While the user types, a batch that has waited this long is applied just after a key. */
const afterKeyMs = 500;
/** The user counts as typing for this long after each key. */
const typingMs = 1000;
/** A batch that holds this much text is applied at once, so that the queue's memory is bounded. */
const maxCharacters = 16 * 1024 * 1024;

/**
 * Applies the daemon's news to the model in order, and in batches. Ink takes tens of milliseconds to draw
 * a page of new messages, so a frame for each message would leave no time for the keyboard.
 *
 * An update that follows a quiet spell is applied at once. While updates keep coming, the pause between
 * batches doubles up to a limit, which is higher while the user is typing.
 */
export class UpdateQueue {
  readonly #model: Model;
  #updates: Update[] = [];
  #characters = 0;
  #timer: NodeJS.Timeout | undefined;
  #appliedAtMs = 0;
  #typedAtMs = Number.NEGATIVE_INFINITY;

  constructor(model: Model) {
    this.#model = model;
  }

  /** `characters` is the length of the text that the update keeps alive. */
  push(update: Update, characters = 0): void {
    this.#updates.push(update);
    this.#characters += characters;
    if (this.#characters > maxCharacters) this.#apply();
    if (!this.#timer) this.#pause(0);
  }

  /** Like `push`, for a change with no effects. It resolves when the change has been applied. */
  update(change: (state: State) => State): Promise<void> {
    return new Promise((resolve) =>
      this.push((state) => {
        resolve();
        return [change(state)];
      }),
    );
  }

  /** Applies what is queued and ends the pause, because the user is waiting for an answer. */
  flush(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#apply();
  }

  noteTyping(): void {
    this.#typedAtMs = performance.now();
    if (this.#updates.length === 0 || this.#typedAtMs - this.#appliedAtMs < afterKeyMs) return;
    // Just after one key is when the next is furthest away, so a slow frame is least likely to delay it.
    clearTimeout(this.#timer);
    this.#pause(longestPauseMs.typing, 0);
  }

  #pause(pauseMs: number, remainingMs = pauseMs): void {
    this.#timer = setTimeout(() => {
      this.#timer = undefined;
      if (this.#updates.length === 0) return;
      const typing = performance.now() - this.#typedAtMs < typingMs;
      const longestMs = typing ? longestPauseMs.typing : longestPauseMs.reading;
      this.#pause(Math.min(longestMs, Math.max(shortestPauseMs, 2 * pauseMs)));
      this.#apply();
    }, remainingMs);
  }

  #apply(): void {
    const updates = this.#updates;
    this.#updates = [];
    this.#characters = 0;
    this.#appliedAtMs = performance.now();
    this.#model.dispatch((shown) => {
      let state = shown;
      // A flood of mentions asks for the same effect many times, and once is enough. Notifications are counted.
      const effects = new Map<string | Effect, Effect>();
      for (const update of updates) {
        const [next, ...more] = update(state, shown);
        state = next;
        for (const effect of more)
          effects.set(effect.type === "notify" ? effect : JSON.stringify(effect), effect);
      }
      return [state, ...effects.values()];
    });
  }
}
