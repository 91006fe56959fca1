import { messageOf } from "../../errors.js";
import { type Effect, type State, showNotice, type Transition } from "./state.js";

/** Holds the current state. It is the only writer, and it tells its listeners of each change and effect. */
export class Model {
  #state: State;
  readonly #changeListeners = new Set<(before: State) => void>();
  readonly #effectListeners = new Set<(effect: Effect) => void>();

  constructor(state: State) {
    this.#state = state;
  }

  get state(): State {
    return this.#state;
  }

  /** Returns the function that removes the listener. */
  onChange(listener: (before: State) => void): () => void {
    this.#changeListeners.add(listener);
    return () => this.#changeListeners.delete(listener);
  }

  /** Returns the function that removes the listener. */
  onEffect(listener: (effect: Effect) => void): () => void {
    this.#effectListeners.add(listener);
    return () => this.#effectListeners.delete(listener);
  }

  /** Applies a change that asks for no effects. */
  update(change: (state: State) => State): void {
    this.dispatch((state) => [change(state)]);
  }

  dispatch(reducer: (state: State) => Transition): void {
    const before = this.#state;
    const [state, ...effects] = reducer(before);
    this.#state = state;
    if (state !== before) for (const listener of this.#changeListeners) listener(before);
    for (const effect of effects) for (const listener of this.#effectListeners) listener(effect);
  }

  showError(error: unknown): void {
    this.update((state) => showNotice(state, messageOf(error), "error"));
  }
}
