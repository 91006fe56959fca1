import type { Body } from "../../protocol/wire/frames.js";
import type { SharedRow } from "../../protocol/wire/shared-state.js";
import type { Path, Relay } from "../replication/relay.js";
import { bytesOf } from "./record.js";
import type { Held } from "./record-index.js";
import type { SharedMap } from "./shared-map.js";

/** The most that one `state-changes` body carries. A larger change is left for the other nodes to pull. */
export const changesBytes = 32 * 1024;

/** Sends the bodies of the shared state, and counts them. */
export class Channel {
  /** How many bodies this node has sent, and how many records were in them. Relaying a body does not count. */
  readonly sent = { bodies: 0, records: 0 };

  constructor(private readonly relay: Pick<Relay, "send" | "flood">) {}

  /** Returns false if the first link of the path did not take the body. */
  send(path: Path, body: Body): boolean {
    const taken = this.relay.send(path, body);
    if (taken) this.#count(body);
    return taken;
  }

  flood(body: Body): void {
    this.relay.flood(body);
    this.#count(body);
  }

  #count(body: Body): void {
    this.sent.bodies++;
    if ("records" in body) this.sent.records += body.records.length;
  }
}

/** Returns the rows of the first records, up to about `maxBytes`. It returns at least one if there is any. */
export function firstRows(map: SharedMap, records: readonly Held[], maxBytes: number): SharedRow[] {
  const rows: SharedRow[] = [];
  let bytes = 0;
  for (const held of records) {
    if (bytes >= maxBytes) break;
    rows.push(map.rowOf(held));
    bytes += bytesOf(held.record);
  }
  return rows;
}
