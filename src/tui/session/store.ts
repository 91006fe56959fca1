import { messageOf } from "../../errors.js";
import { type Action, type State, type Step, tell } from "../state/state.js";

/** The one owner of the state. */
export class Store {
  #state: State;
  onChange: (before: State) => void = () => {};
  onAction: (action: Action) => void = () => {};

  constructor(state: State) {
    this.#state = state;
  }

  get state(): State {
    return this.#state;
  }

  update(change: (state: State) => State): void {
    this.step((state) => [change(state)]);
  }

  step(change: (state: State) => Step): void {
    const before = this.#state;
    const [state, ...actions] = change(before);
    this.#state = state;
    if (state !== before) this.onChange(before);
    for (const action of actions) this.onAction(action);
  }

  report(error: unknown): void {
    this.update((state) => tell(state, messageOf(error), "error"));
  }
}
