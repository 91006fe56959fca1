/** A text of more characters than this is shared between its readers. */
export const largeTextLength = 32 * 1024;

/** The JSON of a large text. It is made once, and every connection that has yet to read it holds the same buffer. */
export class SharedText {
  static readonly #unread = new Map<string, SharedText>();
  static #latest: SharedText | undefined;

  readonly json: Buffer;
  #readers = 0;

  /** The texts are compared too, because an edit changes the text that goes with a message's id. */
  static of(id: string, text: string): SharedText {
    const known = [SharedText.#unread.get(id), SharedText.#latest].find((each) => each?.text === text);
    SharedText.#latest = known ?? new SharedText(id, text);
    return SharedText.#latest;
  }

  private constructor(
    private readonly id: string,
    private readonly text: string,
  ) {
    this.json = Buffer.from(JSON.stringify(text));
  }

  retain(): void {
    if (this.#readers++ === 0) SharedText.#unread.set(this.id, this);
  }

  release(): void {
    if (--this.#readers === 0 && SharedText.#unread.get(this.id) === this) SharedText.#unread.delete(this.id);
  }
}

/** JSON to be written: a string, or the pieces of one that holds large texts or is followed by raw bytes. */
export type Json = string | readonly (string | SharedText | Buffer)[];

export function enclose(before: string, json: Json, after: string): Json {
  return typeof json === "string" ? before + json + after : [before, ...json, after];
}
