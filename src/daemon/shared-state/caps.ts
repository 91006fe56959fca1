import { ChatError } from "../../errors.js";
import { limits } from "../../limits.js";
import { sharedRowSchema } from "../../protocol/wire/shared-state.js";
import { escapeControls } from "../../text/display.js";
import { bytesOf, type SharedDraft, type SharedRecord, toRow } from "./record.js";
import { countsAsValue, type RecordIndex } from "./record-index.js";
import { rulesOf } from "./spaces.js";

// The caps apply where a record is written. A node takes what its peers have accepted even above them, because
// nodes that refused each other's records would never agree.

export interface Caps {
  sharedRecordsPerUser: number;
  sharedBytesPerUser: number;
  sharedBytes: number;
  sharedBytesPerSpace: number;
  sharedBytesFromPeers: number;
}

const mebibytes = (bytes: number) => `${bytes / 2 ** 20} MiB`;

/** Throws a ChatError unless every peer and the store would take the record as it is. */
export function checkShape(record: SharedRecord): void {
  if (Buffer.byteLength(record.value ?? "") > limits.sharedValueBytes)
    throw new ChatError("too_large", `A shared value can have at most ${limits.sharedValueBytes} bytes.`);
  if (sharedRowSchema.safeParse(toRow(record, null)).success) return;
  throw new ChatError(
    "invalid",
    `A shared record needs valid Unicode, names of at most ${limits.sharedKeyLength} characters, and an expiry in whole milliseconds since 1970.`,
  );
}

/** Throws a ChatError if this node may not write the record. Revoking, removing and shrinking always work. */
export function checkCaps(index: RecordIndex, draft: SharedDraft, caps: Caps, now: number): void {
  const { space, key, owner } = draft;
  const before = index.get(space, key)?.record;
  if (draft.final || (before && draft.value === null)) return;
  const refuse = (problem: string) => {
    throw new ChatError("limit", escapeControls(problem));
  };
  const { capFactor } = rulesOf(space);
  const [maxValues, maxBytes] = [capFactor * caps.sharedRecordsPerUser, capFactor * caps.sharedBytesPerUser];
  const part = index.partOf(space, owner);
  const ownBefore = before?.owner === owner ? before : undefined;
  const addsValue = countsAsValue(draft) && !(ownBefore && countsAsValue(ownBefore));
  if (addsValue && part.values >= maxValues) {
    const inUse = [...part.held].filter(
      ({ record }) => countsAsValue(record) && now < (record.expires ?? Number.POSITIVE_INFINITY),
    );
    if (inUse.length >= maxValues) {
      refuse(
        `${owner} has ${inUse.length} ${space} records, and the limit is ${maxValues}. Revoke or remove some first.`,
      );
    }
  }
  const growth = bytesOf(draft) - (ownBefore ? bytesOf(ownBefore) : 0);
  if (growth <= 0) return;
  if (part.bytes + growth > maxBytes) {
    refuse(
      `The ${space} records of ${owner} have reached the limit of ${mebibytes(maxBytes)}. A record counts until a day after it expires, even if it was revoked, and a removed one counts for 30 days.`,
    );
  }
  if (index.bytes + growth > caps.sharedBytes && index.bytesIn(space) + growth > caps.sharedBytesPerSpace) {
    refuse(
      `The cluster's shared state has reached its limit of ${mebibytes(caps.sharedBytes)}, so no ${space} record can be added until others expire or are removed.`,
    );
  }
}

/** Whether this node has the memory for a peer's record. */
export function hasRoomForPeer(index: RecordIndex, record: SharedRecord, caps: Caps): boolean {
  const before = index.get(record.space, record.key)?.record;
  if (before && (record.final || bytesOf(record) <= bytesOf(before))) return true;
  return index.bytes + bytesOf(record) <= caps.sharedBytesFromPeers;
}
