import type { Messenger } from "../src/daemon/heartbeats/reporter.js";
import type { Clock, LogStore } from "../src/daemon/replication/environment.js";
import type { Replica } from "../src/daemon/replication/replica.js";
import { onceKeptMs } from "../src/limits.js";
import { deleteKindCode, originalKind } from "../src/protocol/model/entry.js";
import { formatMessageId } from "../src/protocol/model/ids.js";

/** Sends a simulated node's heartbeat alerts through the real replication. */
export function simMessenger(replica: Replica, disk: Pick<LogStore, "findOnce">, clock: Clock): Messenger {
  return {
    maySend: () => true,
    find: (_, once) => disk.findOnce(once, clock.now())?.id ?? null,

    send({ user, to }, { text, level, once: key }, done) {
      const once = { key, expires: clock.now() + onceKeptMs, lasting: false };
      const draft = { kind: originalKind, user, to, dest: null, ref: null, extra: null, text, level, once };
      replica.publish(draft, (outcome) => {
        if (outcome.state === "stored") done(formatMessageId(outcome.log.id, outcome.seq));
        else done(outcome.state === "duplicate" ? outcome.id : null);
      });
    },

    erase({ user, to }, ref, done) {
      const draft = { kind: deleteKindCode, user, to, dest: null, ref, extra: null, text: "", level: "info" };
      replica.publish(draft, ({ state }) => done(state !== "failed"));
    },
  };
}
