import { type ReactElement, type ReactNode, useEffect } from "react";
import { useModel } from "../hooks/use-model.js";
import { limitScroll } from "../state/views.js";

/** Shows `height` of its children, which are one row each, starting at `row`. */
export function ScrollView({
  row,
  height,
  children,
}: {
  row: number;
  height: number;
  children: ReactElement[];
}): ReactNode {
  const model = useModel();
  const lastRow = Math.max(0, children.length - height);
  useEffect(() => {
    if (row > lastRow) model.update((state) => limitScroll(state, lastRow));
  }, [model, row, lastRow]);
  const top = Math.min(row, lastRow);
  return children.slice(top, top + height);
}
