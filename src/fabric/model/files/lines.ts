// The reference's input files are lines of words. Each mistake in one is reported with its file and its line.
import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { ChatError } from "../../../errors.js";
import { escapeControls, quoted } from "../../../text/display.js";
import { fileError } from "../../../text/files.js";
import { formatBytes } from "../../../text/units.js";

const decimal = String.raw`(?:\d{1,20}(?:\.\d{0,20})?|\.\d{1,20})(?:e[-+]?\d{1,3})?`;
const numberPattern = new RegExp(`^${decimal}$`, "i");
const ratePattern = new RegExp(`^(${decimal})(?:([kKMG]?)(b|B)(?:ps|/s))?$`);
const timePattern = new RegExp(`^(${decimal})(s|ms|us|ns)?$`);
const ratePrefixes: Record<string, number> = { k: 1e3, K: 1e3, M: 1e6, G: 1e9 };
const timeUnits: Record<string, number> = { s: 1e9, ms: 1e6, us: 1e3, ns: 1 };

const figure = (value: number) => value.toLocaleString("en-US", { maximumFractionDigits: 9 });

/** A line that is not empty. In each method, `what` names the word at `at` for an error message. */
export class Line {
  constructor(
    private readonly path: string,
    readonly number: number,
    readonly words: readonly string[],
  ) {}

  error(cause: string, code: "invalid" | "too_large" = "invalid"): ChatError {
    return new ChatError(code, `${escapeControls(this.path)}, line ${this.number}: ${cause}`);
  }

  /** `form` says what the line should hold. */
  expectWords(count: number, form: string): void {
    if (this.words.length !== count) throw this.error(`${form}, but this line has ${this.words.length}.`);
  }

  integer(at: number, what: string, min: number, max: number): number {
    const value = this.#number(at);
    if (Number.isInteger(value) && value >= min && value <= max) return value;
    throw this.#refusal(at, what, `a whole number from ${figure(min)} to ${figure(max)}`);
  }

  decimal(at: number, what: string, min: number, max: number): number {
    const value = this.#number(at);
    if (value >= min && value <= max) return value;
    throw this.#refusal(at, what, `a number from ${figure(min)} to ${figure(max)}`);
  }

  /** Returns bits a second. */
  rate(at: number, what: string, min = 1e6): number {
    const [, digits, prefix = "", unit] = ratePattern.exec(this.words[at] ?? "") ?? [];
    const value = Math.round(Number(digits) * (ratePrefixes[prefix] ?? 1) * (unit === "B" ? 8 : 1));
    if (value >= min && value <= 1e13) return value;
    throw this.#refusal(at, what, `a rate such as 100Gbps or 20Mb/s, from ${min / 1e6}Mbps to 10000Gbps`);
  }

  /** Returns nanoseconds. A number alone counts seconds. */
  delay(at: number, what: string): number {
    const [, digits, unit = "s"] = timePattern.exec(this.words[at] ?? "") ?? [];
    const value = Math.round(Number(digits) * (timeUnits[unit] ?? 1));
    if (value <= 1e9) return value;
    throw this.#refusal(at, what, "a time such as 1000ns or 0.001ms, of at most 1s");
  }

  #number(at: number): number {
    const word = this.words[at] ?? "";
    return numberPattern.test(word) ? Number(word) : Number.NaN;
  }

  #refusal(at: number, what: string, wanted: string): ChatError {
    const word = this.words[at];
    return this.error(
      `${what} must be ${wanted}, ${word === undefined ? "but it is missing" : `not ${quoted(word)}`}.`,
    );
  }
}

/** Gives a file's lines one at a time. It passes over empty lines, and over comments, which start with #. */
export class Lines {
  readonly #pattern = /([^\r\n]*)(?:\r\n?|\n|$)/y;
  #number = 0;

  constructor(
    readonly path: string,
    private readonly text: string,
  ) {}

  static async read(path: string, maxBytes: number): Promise<Lines> {
    const bytes = await buffer(createReadStream(path, { end: maxBytes })).catch((error) => {
      throw fileError("read", path, error);
    });
    if (bytes.length <= maxBytes) return new Lines(path, legacyHookDecode(bytes));
    throw new ChatError("too_large", `${quoted(path)} is over ${formatBytes(maxBytes)}, which is the limit.`);
  }

  next(): Line | undefined {
    while (this.#pattern.lastIndex < this.text.length) {
      const [, text = ""] = this.#pattern.exec(this.text) ?? [];
      const content = text.replace(/(^|\s)#.*/s, "").trim();
      this.#number++;
      if (content !== "") return new Line(this.path, this.#number, content.split(/\s+/));
    }
    return undefined;
  }

  /** Like `next`, for a line that has to be there. */
  take(what: string): Line {
    const line = this.next();
    if (line) return line;
    throw new Line(this.path, Math.max(1, this.#number), []).error(`The file ends before ${what}.`);
  }

  /** The reference reads only as many records as the file announces, and its own files have notes after those. */
  warningAboutRest(records: string): string[] {
    const line = this.next();
    if (!line || !/^\d/.test(line.words[0] ?? "")) return [];
    return [
      line.error(`This line and the rest are left out, because the first line announces only ${records}.`)
        .message,
    ];
  }
}
