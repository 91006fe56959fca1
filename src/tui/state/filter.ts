// The terms that /search and /filter take, such as from:bob and level:warn.
import { ChatError } from "../../errors.js";
import { limits } from "../../limits.js";
import type { Params } from "../../protocol/api/methods.js";
import { isAtLeast, levels } from "../../protocol/model/levels.js";
import type { Level, Message } from "../../protocol/model/message.js";
import { parseSender, SenderList } from "../../protocol/model/senders.js";
import { quoted } from "../../text/display.js";
import { visibleText } from "../../text/terminal-output.js";
import { parseTime } from "../../text/times.js";

interface Term {
  /** What stands before the colon, or "" for a word. */
  name: string;
  value: string;
  negated: boolean;
}

export type Query = Pick<Params<"history">, "to" | "search" | "from" | "level" | "since" | "hasFile">;

/** What /filter lets through in one conversation. */
export interface Filter {
  text: string;
  tests: ((message: Message) => boolean)[];
}

const termPattern = /(-(?=\S))?(?:(from|in|level|since|has):(?=\S))?(?:"([^"]+)"|(\S+))/gi;

function refuse(text: string): never {
  throw new ChatError("invalid", text);
}

/** A term in quotes is one word, even if it has a space or starts with `from:`. */
function termsOf(text: string): Term[] {
  if (text.length > limits.searchLength)
    refuse(`A search or a filter may have at most ${limits.searchLength} characters.`);
  const [, empty] = /(?:^|\s)-?(from|in|level|since|has):(?=\s|$)/i.exec(text) ?? [];
  if (empty) refuse(`Write a value directly after ${empty}:, with no space.`);
  return Array.from(text.matchAll(termPattern), ([, minus, name = "", inQuotes, bare = ""]) => ({
    name: name.toLowerCase(),
    value: inQuotes ?? bare,
    negated: minus !== undefined,
  }));
}

function levelIn(value: string): Level {
  const level = levels.find((each) => value.toLowerCase().startsWith(each));
  return level ?? refuse(`${quoted(value)} is not a level. Write level:warn or level:error.`);
}

function checkHas(value: string): true {
  return value.toLowerCase() === "file" || refuse(`There is no has:${value}. Write has:file.`);
}

function senderIn(value: string, nodes: readonly string[]): string {
  return parseSender(nodes.includes(value.toLowerCase()) ? `${value}:` : value);
}

export function parseQuery(text: string, nodes: readonly string[]): Query {
  const query: Query = {};
  const words: string[] = [];
  for (const { name, value, negated } of termsOf(text)) {
    if (name === "") words.push(negated ? `-${value}` : value);
    else if (negated) refuse("A search cannot leave messages out. /filter can, in one conversation.");
    else if (name === "from") query.from = [...(query.from ?? []), senderIn(value, nodes)];
    else if (name === "level") query.level = levelIn(value);
    else if (name === "since") query.since = parseTime("since:", value);
    else if (name === "has") query.hasFile = checkHas(value);
    else query.to = query.to === undefined ? value : refuse("Give in: only once.");
  }
  return words.length > 0 ? { ...query, search: words.join(" ") } : query;
}

function testOf({ name, value }: Term, nodes: readonly string[]): (message: Message) => boolean {
  switch (name) {
    case "": {
      const wanted = value.toLowerCase();
      return ({ title, text, tags = [], file }) =>
        [title, visibleText(text), ...tags, file?.name].some((part) => part?.toLowerCase().includes(wanted));
    }
    case "from": {
      const senders = new SenderList([senderIn(value, nodes)]);
      return (message) => senders.includes(message);
    }
    case "level": {
      const lowest = levelIn(value);
      return ({ level }) => isAtLeast(level, lowest);
    }
    case "has":
      checkHas(value);
      return ({ file }) => file !== undefined;
    default:
      return refuse(`A filter takes words, from:, level: and has:file. Use /search for ${name}:.`);
  }
}

/** A message must meet every term, except that it need be from only one of the senders. A minus turns a term around. */
export function parseFilter(text: string, nodes: readonly string[]): Filter {
  const tests: Filter["tests"] = [];
  const senders: Filter["tests"] = [];
  for (const term of termsOf(text)) {
    const test = testOf(term, nodes);
    if (term.negated) tests.push((message) => !test(message));
    else (term.name === "from" ? senders : tests).push(test);
  }
  if (senders.length > 0) tests.push((message) => senders.some((test) => test(message)));
  return { text, tests };
}

const answers = new WeakMap<Message, { filter: Filter; passes: boolean }>();

export function passes(filter: Filter, message: Message): boolean {
  const known = answers.get(message);
  if (known?.filter === filter) return known.passes;
  const answer = filter.tests.every((test) => test(message));
  answers.set(message, { filter, passes: answer });
  return answer;
}
