// Discovery on one multicast group: when to announce, and how much of what arrives to read.
import { type Announcement, seal, unseal } from "./announcement.js";

/** The pause between announcements doubles from the first to the last, and each is stretched by up to a quarter. */
const FIRST_PAUSE_MS = 1000;
const LONGEST_PAUSE_MS = 60_000;
/** Only the announcements before this pause is reached ask for an answer. */
const ASKING_PAUSE_MS = 8000;
/** However many newcomers ask, a node answers at most this often. */
const ANSWER_EVERY_MS = 5000;
/** The adapter drops what is left unread, so a flood costs no more than this. */
const READS_PER_SECOND = 200;

export interface Group extends AsyncIterable<{ data: Buffer }> {
  send(data: Buffer): Promise<void>;
}

export interface BeaconOptions {
  self: Omit<Announcement, "asks">;
  /** The first seals; all open. */
  keys: [Buffer, ...Buffer[]];
  heard(announcement: Announcement | "other-key"): void;
}

/** Announces and listens until the group is closed. Rejects if the group fails. */
export async function runBeacon(group: Group, { self, keys, heard }: BeaconOptions): Promise<void> {
  let nextAnnouncement: NodeJS.Timeout | undefined;
  let answer: NodeJS.Timeout | undefined;
  let answeredMs = Number.NEGATIVE_INFINITY;

  // A failed send ends the group, and the loop below reports that.
  const send = (asks: boolean) => group.send(seal({ ...self, asks }, keys[0])).catch(() => {});
  const announce = (pauseMs: number) => {
    send(pauseMs < ASKING_PAUSE_MS || self.port === 0);
    const next = () => announce(Math.min(2 * pauseMs, LONGEST_PAUSE_MS));
    nextAnnouncement = setTimeout(next, pauseMs * (1 + Math.random() / 4)).unref();
  };
  const answerSoon = () => {
    // Spread out, so that a whole cluster's answers do not overrun the newcomer's receive queue.
    const delayMs = Math.max(0, answeredMs + ANSWER_EVERY_MS - performance.now()) + Math.random() * 1000;
    answer ??= setTimeout(() => {
      answer = undefined;
      answeredMs = performance.now();
      send(false);
    }, delayMs).unref();
  };

  announce(FIRST_PAUSE_MS);
  try {
    let reads = 0;
    let secondEndsMs = 0;
    for await (const { data } of group) {
      const announcement = unseal(data, keys);
      if (announcement === "other-key") heard(announcement);
      else if (
        announcement !== "noise" &&
        (announcement.node !== self.node || announcement.host !== self.host)
      ) {
        if (announcement.asks && self.port !== 0) answerSoon();
        heard(announcement);
      }
      if (performance.now() >= secondEndsMs) [reads, secondEndsMs] = [0, performance.now() + 1000];
      if (++reads >= READS_PER_SECOND)
        await new Promise((resume) => setTimeout(resume, secondEndsMs - performance.now()).unref());
    }
  } finally {
    clearTimeout(nextAnnouncement);
    clearTimeout(answer);
  }
}
