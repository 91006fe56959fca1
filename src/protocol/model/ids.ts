/** Lower-case Crockford base 32, which is safe in a shell and hard to misread. */
const alphabet = "0123456789abcdefghjkmnpqrstvwxyz";
export const idLength = 12;
const idPattern = new RegExp(`^[0-9a-z]{${idLength}}$`);
const countedPattern = new RegExp(`^([0-9a-z]{${idLength}})([-.])(0|[1-9a-z][0-9a-z]{0,9})$`);

/** Makes the id of a log or of a run of the daemon from `idLength` random bytes. */
export function idFromBytes(bytes: Uint8Array): string {
  return Array.from(bytes, (byte) => alphabet[byte % alphabet.length]).join("");
}

export function isId(text: string): boolean {
  return idPattern.test(text);
}

function split(text: string, separator: string): [string, number] | null {
  const [, id, found, count] = countedPattern.exec(text) ?? [];
  return id && count && found === separator ? [id, Number.parseInt(count, 36)] : null;
}

export function formatMessageId(log: string, seq: number): string {
  return `${log}-${seq.toString(36)}`;
}

export function parseMessageId(id: string): { log: string; seq: number } | null {
  const parts = split(id, "-");
  return parts && { log: parts[0], seq: parts[1] };
}

export function formatCursor(start: string, position: number): string {
  return `${start}.${position.toString(36)}`;
}

/** Of two cursors from one node, the one with the higher position arrived later. */
export function parseCursor(cursor: string): { start: string; position: number } | null {
  const parts = split(cursor, ".");
  return parts && { start: parts[0], position: parts[1] };
}

const lowDigits = 5;
const lowRange = 36 ** lowDigits;

/**
 * A message's `order`: its stamp in 11 base-36 digits, then its log's id, which breaks ties as history does.
 * The stamp is split in two because V8 formats small integers several times faster than large ones.
 */
export function formatOrder(stamp: number, log: string): string {
  const low = stamp % lowRange;
  const high = (stamp - low) / lowRange;
  return `${high.toString(36).padStart(6, "0")}${low.toString(36).padStart(lowDigits, "0")}${log}`;
}

export function parseOrder(order: string): { stamp: number; log: string } {
  return { stamp: Number.parseInt(order.slice(0, -idLength), 36), log: order.slice(-idLength) };
}
