/** The lines entered so far, for Up and Down. They stay in memory: direct messages are among them. */
export interface Recall {
  lines: readonly string[];
  /** `lines.length` stands for the line being written. */
  index: number;
  /** What each line was changed to while browsing, so that browsing loses nothing. */
  changed: Readonly<Record<number, string>>;
}

const linesKept = 500;
const charactersKept = 4 * 1024 * 1024;

export const emptyRecall: Recall = { lines: [], index: 0, changed: {} };

export function remember(recall: Recall, line: string): Recall {
  const all = !line || recall.lines.at(-1) === line ? recall.lines : [...recall.lines, line];
  let room = charactersKept;
  const tooOld = all.findLastIndex(({ length }) => {
    room -= length;
    return room < 0;
  });
  const lines = all.slice(tooOld + 1).slice(-linesKept);
  return { lines, index: lines.length, changed: {} };
}

export function browse(recall: Recall, shown: string, step: -1 | 1): { recall: Recall; text: string } | null {
  const index = recall.index + step;
  if (index < 0 || index > recall.lines.length) return null;
  const changed = { ...recall.changed, [recall.index]: shown };
  return { recall: { ...recall, index, changed }, text: changed[index] ?? recall.lines[index] ?? "" };
}

/** What was being written before the browsing began. */
export function setAside(recall: Recall): string {
  return recall.index < recall.lines.length ? (recall.changed[recall.lines.length] ?? "") : "";
}
