// Runs discovery on one multicast group. It decides when to announce, and limits how much is read.
import { type Announcement, seal, unseal } from "./announcement.js";

/** The interval between announcements doubles up to the maximum. Each is made up to a quarter longer at random. */
const firstIntervalMs = 1000;
const maxIntervalMs = 60_000;
/** Announcements ask for an answer only while the interval is shorter than this. */
const askBelowIntervalMs = 8000;
/** However many newcomers ask, a node answers at most this often. */
const minAnswerIntervalMs = 5000;
/** The adapter drops what is left unread, so this bounds the cost of a flood of datagrams. */
const maxReadsPerSecond = 200;

export interface Group extends AsyncIterable<{ data: Buffer }> {
  send(data: Buffer): Promise<void>;
}

export interface BeaconOptions {
  self: Omit<Announcement, "asks">;
  /** Outgoing announcements use the first key. Incoming announcements may use any of them. */
  keys: [Buffer, ...Buffer[]];
  heard(announcement: Announcement | "other-key"): void;
}

/** Announces and listens until the group is closed. Rejects if the group fails. */
export async function runBeacon(group: Group, { self, keys, heard }: BeaconOptions): Promise<void> {
  let announceTimer: NodeJS.Timeout | undefined;
  let answerTimer: NodeJS.Timeout | undefined;
  let answeredAt = Number.NEGATIVE_INFINITY;

  // A failed send closes the group, and the loop below reports the error.
  const send = (asks: boolean) => group.send(seal({ ...self, asks }, keys[0])).catch(() => {});
  const announce = (intervalMs: number) => {
    send(intervalMs < askBelowIntervalMs || self.port === 0);
    const next = () => announce(Math.min(2 * intervalMs, maxIntervalMs));
    announceTimer = setTimeout(next, intervalMs * (1 + Math.random() / 4)).unref();
  };
  const scheduleAnswer = () => {
    // The delay is random, so that a whole cluster's answers do not overrun the newcomer's receive queue.
    const delayMs = Math.max(0, answeredAt + minAnswerIntervalMs - performance.now()) + Math.random() * 1000;
    answerTimer ??= setTimeout(() => {
      answerTimer = undefined;
      answeredAt = performance.now();
      send(false);
    }, delayMs).unref();
  };

  announce(firstIntervalMs);
  try {
    let reads = 0;
    let secondEndsAt = 0;
    for await (const { data } of group) {
      const announcement = unseal(data, keys);
      if (announcement === "other-key") heard(announcement);
      else if (
        announcement !== "noise" &&
        (announcement.node !== self.node || announcement.host !== self.host)
      ) {
        if (announcement.asks && self.port !== 0) scheduleAnswer();
        heard(announcement);
      }
      if (performance.now() >= secondEndsAt) [reads, secondEndsAt] = [0, performance.now() + 1000];
      if (++reads >= maxReadsPerSecond)
        await new Promise((resume) => setTimeout(resume, secondEndsAt - performance.now()).unref());
    }
  } finally {
    clearTimeout(announceTimer);
    clearTimeout(answerTimer);
  }
}
