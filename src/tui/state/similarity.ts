// Decides which messages are "the same but for their numbers, host names and ids".
import type { Message } from "../../protocol/model/message.js";
import { splitSender } from "../../protocol/model/names.js";

interface Template {
  /** The user, the level and the words, with every number and id replaced by one sign. */
  key: string;
  /** For each word that could be a name, a hash of the key without that word. */
  gaps: number[];
}

/** Only this much of a text is compared. */
const comparedLength = 2048;
/** A word with no digit counts as a name if it takes this many values in texts that are otherwise the same. */
const nameValues = 5;
/** Shorter texts have too little else in common, and longer ones are not alerts. */
const withNames = { fewestWords: 4, mostWords: 40 };

const word = /[a-z0-9_.-]+|[^\0-\x7f]+/g;
const numberOrId = /\d|^[a-f-]{6,}$/;
/** One failure among many successes is what the reader is looking for, so such a word is never taken for a name. */
const outcome =
  /fail|^(err|crit|fatal|abort|kill|cancel|time[do]|recover|resolv|drain|(down|dead|lost|up|ok|not?)\b)/;
/** What follows one of these words is an outcome too, even if it is a number. */
const beforeOutcome = /^(state|status|now|code|exit|exitcode|rc|signal)$/;
const severity = /^sev\d$/;

const followsOutcomeWord = (words: string[], index: number) => beforeOutcome.test(words[index - 1] ?? "");

/** A longer number after such a word is more likely to be an id or a time than a status. */
function isKept(each: string, index: number, words: string[]): boolean {
  return (
    !numberOrId.test(each) ||
    severity.test(each) ||
    (followsOutcomeWord(words, index) && /^-?\d{1,3}\.?$/.test(each) && words[index - 1] !== "now")
  );
}

function hashOf(text: string, seed: number): number {
  let hash = 0x811c9dc5 ^ seed;
  for (let index = 0; index < text.length; index++)
    hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  return Math.imul(hash ^ (hash >>> 15), 0x85ebca6b);
}

function gapsOf(sender: string, words: string[]): number[] {
  if (words.length < withNames.fewestWords || words.length > withNames.mostWords) return [];
  const hashes = words.map(hashOf);
  const whole = hashes.reduce((sum, hash) => (sum + hash) | 0, hashOf(sender, words.length));
  // A name may occur twice, as in "alice is over quota in /home/alice".
  const gaps = new Map<string, number>();
  for (const [index, each] of words.entries()) {
    if (each !== "#" && !outcome.test(each) && !followsOutcomeWord(words, index))
      gaps.set(each, (gaps.get(each) ?? whole) - (hashes[index] ?? 0));
  }
  // Thirty bits fit in a small integer, which is the quickest kind of key for a Map.
  return Array.from(gaps.values(), (gap) => gap & 0x3fffffff);
}

const templates = new WeakMap<Message, Template>();
let last: Template | undefined;

function templateOf(message: Message): Template {
  const known = templates.get(message);
  if (known) return known;
  const { from, via = "", level, title = "", tags = [], text, file } = message;
  const compared =
    `${title} ${text.slice(0, comparedLength)} ${file?.name ?? ""} ${tags.join(" ")}`.toLowerCase();
  const words = (compared.match(word) ?? []).map((each, index, all) =>
    isKept(each, index, all) ? each : "#",
  );
  const sender = `${splitSender(from).user} ${via} ${level}`;
  const key = `${sender} ${words.join(" ")}`;
  // The messages of a flood share one template.
  if (last?.key !== key) last = { key, gaps: gapsOf(sender, words) };
  templates.set(message, last);
  return last;
}

/** Returns a function that gives the same key to similar messages of one user and level, among these. */
export function similarityAmong(messages: readonly Message[]): (message: Message) => string | number {
  const keys = new Set<string>();
  const values = new Map<number, number>();
  for (const message of messages) {
    const { key, gaps } = templateOf(message);
    if (keys.has(key)) continue;
    keys.add(key);
    for (const gap of gaps) values.set(gap, (values.get(gap) ?? 0) + 1);
  }
  return (message) => {
    const { key, gaps } = templateOf(message);
    return gaps.find((gap) => (values.get(gap) ?? 0) >= nameValues) ?? key;
  };
}
