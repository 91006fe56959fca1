import { dirname } from "node:path";
import { parse, TomlError } from "smol-toml";
import { escapeControls, quoted } from "../../text/display.js";
import { nearest } from "../../text/nearest.js";
import { configError, withLocation } from "./errors.js";
import { flagNames } from "./flags.js";
import { isOptionName, type OptionName, optionNames, options, readValues, type Values } from "./options.js";

/** Recognises the most common mistakes in a line of TOML, and says how to fix them. */
function explainMistake(line: string): string | null {
  const content = line.split("#", 1)[0] ?? "";
  const [, key = "", separator, value = ""] =
    /^\s*([\w-]+)\s*([=:]?)(.*)$/.exec(content.slice(0, 1024)) ?? [];
  const name = key.toLowerCase();
  if (/[‘’“”„]/.test(content)) return 'It has curly quotes: use straight ones (").';
  if (/[^\S \t]|\p{Cf}/u.test(content))
    return "It has a no-break space or an invisible character: retype it.";
  if (/^\s*(;|\/\/)/.test(content)) return "A comment starts with #.";
  if (/^\s*(```|~~~)/.test(content)) return "This is a code fence from Markdown: remove the line.";
  if (/^\s*--/.test(content)) return 'A key has no dashes in front: write key = "value".';
  if (!isOptionName(name)) return null;
  if (separator !== "=") return `Write ${name} = ${options[name].value ? '"value"' : "true"}.`;
  if (!options[name].value) return `Write ${name} = true or ${name} = false, once.`;
  const bare = value.trim();
  return /^[^"'[]/.test(bare) ? `Text needs quotes: write ${name} = ${quoted(bare)}.` : null;
}

function parseToml(text: string, path: string): Record<string, unknown> {
  try {
    return parse(text, { maxDepth: 8 });
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    // The rest of the parser's message quotes the nearby lines, where someone may have pasted the cluster key.
    const problem = error.message.split("\n", 1)[0]?.replace("Invalid TOML document: ", "") ?? "";
    const advice = problem.includes("redefine")
      ? 'A key may appear only once. Give several values as a list, as in peer = ["a", "b"].'
      : explainMistake(text.split("\n")[error.line - 1] ?? "");
    throw configError(
      `${escapeControls(path)}:${error.line}: ${advice ?? `This is not TOML: ${escapeControls(problem)}.`}`,
    );
  }
}

function checkKey(key: string, value: unknown): OptionName {
  if (isOptionName(key)) return key;
  if (flagNames.includes(key))
    throw configError(`${key} cannot be set in this file. Give it on the command line, as --${key}.`);
  if (typeof value === "object" && Object.values(value ?? {}).length > 0 && !Array.isArray(value)) {
    throw configError(`This file has no sections: remove ${quoted(`[${key}]`)}.`);
  }
  const known = nearest(key, optionNames);
  throw configError(
    `Unknown key ${quoted(key)}. ${known ? `Did you mean ${known}?` : "`rdma-chatd --help` lists the settings."}`,
  );
}

/** Converts a TOML value to the strings that the same flag would have had on the command line. */
function toFlagValues(name: OptionName, value: unknown): string[] {
  const { value: placeholder, repeatable } = options[name];
  if (!placeholder) {
    if (typeof value === "boolean") return [String(value)];
    throw configError(`${name} takes true or false, without quotes.`);
  }
  const items: unknown[] = repeatable && Array.isArray(value) ? value : [value];
  if (items.every((item) => typeof item === "string" || typeof item === "number")) return items.map(String);
  throw configError(
    `${name} takes ${repeatable ? "a string or a list of them" : "one string"}: "${placeholder}".`,
  );
}

export function parseConfigFile(text: string, path: string): Partial<Values> {
  const lineKeys = text.split("\n").map((line) => /^[\s["']*([\w-]*)/.exec(line)?.[1]);
  const locate = (key: string) => (lineKeys.includes(key) ? `${path}:${lineKeys.indexOf(key) + 1}` : path);
  const given = new Map<OptionName, string[]>();
  for (const [key, value] of Object.entries(parseToml(text, path))) {
    withLocation(locate(key), () => {
      const name = checkKey(key, value);
      given.set(name, toFlagValues(name, value));
    });
  }
  return readValues(given, dirname(path), (name) => `${locate(name)}: ${name}`);
}
