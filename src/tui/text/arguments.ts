/** Splits off the first word, and drops the space after it. */
export function firstWord(text: string): [word: string, rest: string] {
  const [head = "", word = ""] = /^(\S*)\s*/.exec(text) ?? [];
  return [word, text.slice(head.length)];
}

/**
 * Splits off a name that may be in quotes, as the daemon's advice writes it for a shell. A backslash stays,
 * because it is part of logins such as CORP\alice.
 */
export function firstName(text: string): [name: string, rest: string] {
  const [head, , name] = /^(['"])(.+?)\1(?:\s+|$)/.exec(text) ?? [];
  return head && name ? [name, text.slice(head.length)] : firstWord(text);
}

/** Reads an argument that is all one name. */
export function unquoted(text: string): string {
  const [name, rest] = firstName(text);
  return rest ? text.trim() : name;
}

/** No path is longer than this, even with a backslash before each character. */
const maxPathLength = 8192;

/** Splits off the first word as a shell does, which is how a terminal types a dropped file. It is null if a quote is left open. */
export function firstShellWord(text: string): [word: string, rest: string] | null {
  const head = /^(?:'[^']*'|"[^"]*"|\\.|[^\s'"\\])+(?=\s|$)/.exec(text.slice(0, maxPathLength))?.[0];
  if (!head) return null;
  return [head.replace(/'([^']*)'|"([^"]*)"|\\(.)/g, "$1$2$3"), text.slice(head.length).trimStart()];
}

/** The ways to read `PATH [CAPTION]`, with the likeliest first. A path may hold spaces without any quotes. */
export function pathReadings(text: string): [path: string, caption: string][] {
  const spaces = [...`${text} `.slice(0, maxPathLength).matchAll(/(?<=\S)\s/g)];
  const literal = spaces.map(({ index }): [string, string] => [
    text.slice(0, index),
    text.slice(index).trim(),
  ]);
  const shell = firstShellWord(text);
  return [...literal.reverse(), ...(shell ? [shell] : [])];
}
