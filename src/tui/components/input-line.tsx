import { useCursor } from "ink";
import type { ReactNode } from "react";
import { useAppState } from "../hooks/use-model.js";
import { inputOf } from "../state/prompt.js";
import { Lines } from "./line.js";

/** The prompt and the draft, at the bottom of the window. The terminal's own cursor is placed in it. */
export function InputLine(): ReactNode {
  const state = useAppState();
  const { rows, cursor } = inputOf(state);
  useCursor().setCursorPosition({ x: cursor.x, y: state.size.rows - rows.length + cursor.y });
  return <Lines lines={rows} />;
}
