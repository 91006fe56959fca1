/** The words that a user searches for. They are quoted, so they are never read as query syntax. */
export interface Search {
  /** The query for the full-text index, or null if none of the words can be looked up there. */
  match: string | null;
  /** Lower-case strings that must occur exactly. */
  literals: string[];
}

/** SQL that joins entry `e` to its newest revision, `r`. */
export const withRevision =
  "LEFT JOIN revisions ON original = e.pos LEFT JOIN entries r ON r.pos = edit AND NOT r.erased";
const fileName = (row: string) =>
  `CASE WHEN json_valid(${row}.extra) THEN ${row}.extra ->> '$.file.name' END`;
/** SQL for the text that is searched: the newest text of entry `e`, and the name of its file. */
export const shownText = `coalesce(r.text, e.text) || coalesce(' ' || coalesce(${fileName("r")}, ${fileName("e")}), '')`;

/** Words in other scripts are found by scanning, because some scripts have no spaces and SQLite splits others at accents. */
const indexable = /^[\p{sc=Latin}\p{sc=Greek}\p{sc=Cyrillic}!-~]+$/u;

export function parseSearch(text: string): Search | null {
  const words = text.split(/[\s\0]+/).filter((word) => word !== "");
  if (words.length === 0) return null;
  const tokens: string[] = [];
  const literals: string[] = [];
  for (const word of words) {
    const parts = indexable.test(word) ? (word.match(/[\p{L}\p{N}]+/gu) ?? []) : [];
    tokens.push(...parts);
    if (parts[0] !== word) literals.push(word.toLowerCase());
  }
  return { match: tokens.length > 0 ? tokens.map((token) => `"${token}"`).join(" ") : null, literals };
}
