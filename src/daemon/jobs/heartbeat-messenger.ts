import type { Logger } from "pino";
import { codeOf, messageOf } from "../../errors.js";
import type { Messenger } from "../heartbeats/reporter.js";
import { onceKeyOf } from "../store/log/once-keys.js";
import type { Store } from "../store/store.js";
import type { Delegate } from "./delegate.js";

const logEveryMs = 60_000;

/** Sends the alerts and recoveries of heartbeats as ordinary messages from their users. */
export function createMessenger(
  delegate: Delegate,
  store: Pick<Store, "onceKeys">,
  logger: Logger,
): Messenger {
  let loggedAt = Number.NEGATIVE_INFINITY;
  const log = (user: string, error: unknown) => {
    if (performance.now() - loggedAt < logEveryMs) return;
    loggedAt = performance.now();
    logger.warn(
      { event: "heartbeat-unreported", user },
      `A heartbeat could not be reported. ${messageOf(error)}`,
    );
  };
  return {
    maySend: (beat) => !delegate.isRevoked(beat),

    send(beat, notice, done) {
      delegate.send(beat, { to: beat.to, ...notice }).then(
        ({ id }) => done(id),
        (error) => {
          log(beat.user, error);
          done(null);
        },
      );
    },

    find: ({ user, to }, once) => store.onceKeys.find(onceKeyOf(user, to, once), Date.now())?.id ?? null,

    erase(beat, id, done) {
      // An alert that has been pruned needs no erasing.
      delegate.delete(beat, id).then(
        () => done(true),
        (error) => done(codeOf(error) === "not_found"),
      );
    },
  };
}
