/** The lines entered so far, for Up and Down. They are never saved, because they include direct messages. */
export interface InputHistory {
  lines: readonly string[];
  /** `lines.length` stands for the line being written. */
  index: number;
  /** What each line was changed to while browsing, so that browsing loses nothing. */
  changed: Readonly<Record<number, string>>;
}

const maxLines = 500;
const maxCharacters = 4 * 1024 * 1024;

export const emptyHistory: InputHistory = { lines: [], index: 0, changed: {} };

export function remember(history: InputHistory, line: string): InputHistory {
  const all = !line || history.lines.at(-1) === line ? history.lines : [...history.lines, line];
  let room = maxCharacters;
  const tooOld = all.findLastIndex(({ length }) => {
    room -= length;
    return room < 0;
  });
  const lines = all.slice(tooOld + 1).slice(-maxLines);
  return { lines, index: lines.length, changed: {} };
}

export function browse(
  history: InputHistory,
  shown: string,
  step: -1 | 1,
): { history: InputHistory; text: string } | null {
  const index = history.index + step;
  if (index < 0 || index > history.lines.length) return null;
  const changed = { ...history.changed, [history.index]: shown };
  return { history: { ...history, index, changed }, text: changed[index] ?? history.lines[index] ?? "" };
}

/** What was being written before the browsing began. */
export function unsentLine(history: InputHistory): string {
  return history.index < history.lines.length ? (history.changed[history.lines.length] ?? "") : "";
}
