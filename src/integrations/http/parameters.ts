// ntfy takes each parameter as a header or in the query, under any of several names.
import type { IncomingMessage } from "node:http";
import { decodeWords } from "postal-mime";
import { quoted } from "../../text/display.js";
import { codes, HttpError } from "./errors.js";

/** Each parameter also goes by its own name, with or without `x-` in front. */
const aliases = {
  message: ["m"],
  title: ["t"],
  priority: ["prio", "p"],
  tags: ["tag", "ta"],
  delay: ["x-at", "at", "x-in", "in"],
  filename: ["file", "f"],
  attach: ["a"],
  click: [],
  email: ["x-e-mail", "e-mail", "mail", "e"],
  call: [],
  template: ["tpl"],
  poll: ["po"],
  since: ["si"],
  id: [],
};

const priorityNames: Record<string, number> = { min: 1, low: 2, default: 3, high: 4, max: 5, urgent: 5 };

export class Parameters {
  readonly query: URLSearchParams;

  constructor(private readonly request: IncomingMessage) {
    this.query = new URLSearchParams(/\?(.*)/s.exec(request.url ?? "")?.[1]);
  }

  /** A header wins over the query. An empty value counts as none. */
  get(parameter: keyof typeof aliases): string | undefined {
    const names = [`x-${parameter}`, parameter, ...aliases[parameter]];
    const values = [...names.map((name) => this.#header(name)), ...names.map((name) => this.query.get(name))];
    return values.map((value) => value?.trim()).find(Boolean);
  }

  list(parameter: "tags" | "priority"): string[] {
    return (this.get(parameter) ?? "")
      .split(",")
      .map((item) => item.trim())
      .filter(Boolean);
  }

  #header(name: string): string | undefined {
    const value = this.request.headersDistinct[name]?.[0];
    // Browsers and proxies send a Priority header of their own, which RFC 9218 defines.
    if (value === undefined || (name === "priority" && /^(u=\d|i$)/.test(value))) return undefined;
    return decodeWords(Buffer.from(value, "latin1").toString());
  }
}

export function parsePriority(text: string): number {
  const name = text.toLowerCase();
  if (/^[1-5]$/.test(name)) return Number(name);
  if (Object.hasOwn(priorityNames, name)) return priorityNames[name] as number;
  throw new HttpError(
    codes.priority,
    `${quoted(text)} is not a priority. Use 1 to 5, or min, low, default, high or max.`,
  );
}
