import assert from "node:assert/strict";
import { createContext, use, useCallback, useSyncExternalStore } from "react";
import type { Model } from "../state/model.js";
import type { State } from "../state/state.js";

export const ModelContext = createContext<Model | null>(null);

/** The model, for a hook or component that changes the state. */
export function useModel(): Model {
  const model = use(ModelContext);
  assert(model, "This component must be inside a ModelContext.");
  return model;
}

/** The current state. The component is drawn again whenever it changes. */
export function useAppState(): State {
  const model = useModel();
  const subscribe = useCallback((listener: () => void) => model.onChange(listener), [model]);
  return useSyncExternalStore(subscribe, () => model.state);
}
