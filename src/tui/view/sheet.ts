import type { State } from "../state/state.js";
import { counterRows } from "./counters.js";
import { helpRows } from "./help.js";
import type { Row } from "./row.js";

/** Every row of a view that only scrolls. */
export function sheetRows(state: State, width: number): Row[] {
  return state.view.name === "help" ? helpRows(width) : counterRows(state, width);
}
