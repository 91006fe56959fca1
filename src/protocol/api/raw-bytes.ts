// A file's bytes can follow a request or an answer as they are, which saves encoding them in base64 and JSON.
// The line then has a member `bytes`, beside `id`, that gives their number. docs/api.md describes this.

/** The key under which such bytes are kept in parameters and results. JSON leaves it out. */
export const rawBytes = Symbol("rawBytes");
/** In the parameters of `file.read` or `upload.open`, it asks for that form. It stands for the request's member `raw`. */
export const wantsRaw = Symbol("wantsRaw");

export interface WithRawBytes {
  /** The bytes are in pieces, as they came from the socket, because joining them would copy them. */
  [rawBytes]?: readonly Buffer[];
  [wantsRaw]?: true;
}

export function lengthOf(pieces: readonly Buffer[]): number {
  return pieces.reduce((sum, { length }) => sum + length, 0);
}
