import { ChatError, type Client, type Params } from "../../client/index.js";
import { decodePayload, textOf } from "./payload.js";
import { type Arrival, RoomReader, type Sink } from "./reader.js";
import { Refusal } from "./retry.js";
import type { Route } from "./route.js";
import { clusterOf, type Share } from "./subjects.js";

const dayMs = 86_400_000;
const foreverMs = 36_500 * dayMs;
/** The faults that lie in the message, and would be the same at every try. */
const permanent = ["invalid", "invalid_request", "too_large", "not_found", "forbidden"];

function isPermanent(error: unknown): error is ChatError {
  return error instanceof ChatError && permanent.includes(error.code);
}

/** Deletes what cannot exist: a user who may import is told just that. */
export async function checkMayImport(daemon: Client, { room, cluster }: Share): Promise<void> {
  try {
    await daemon.call("import", {
      to: room,
      from: "bridge",
      via: cluster,
      key: "probe",
      replacesKey: "none",
      deleted: true,
    });
  } catch (error) {
    if (!(error instanceof ChatError)) throw error;
    if (error.code === "forbidden") throw new Refusal("forbidden", error.message);
    if (error.code !== "not_found") throw error;
  }
}

/** Pipelines imports into the daemon, which keeps their order and commits them in groups. */
class Importer implements Sink {
  private all: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly route: Route,
    private readonly fail: (error: unknown) => void,
  ) {}

  take(arrival: Arrival): void {
    this.all = Promise.all([this.all, this.store(arrival)]).then(() => {});
    this.all.catch(this.fail);
  }

  async committed(): Promise<void> {
    await this.all;
  }

  private async store(arrival: Arrival): Promise<void> {
    const { daemon, share, log, working } = this.route;
    const via = clusterOf(arrival.subject);
    if (via === share.cluster) return;
    let params: Params<"import"> | undefined;
    try {
      if (!via)
        throw new ChatError(
          "invalid",
          "The last level of its subject is not a cluster's name in lower case.",
        );
      params = this.paramsOf(arrival, via);
      await Promise.all([this.standIn(params), daemon.call("import", params)]);
      working();
    } catch (error) {
      if (!isPermanent(error)) throw error;
      // An original that was erased before it crossed leaves its deletion with nothing to do.
      if (error.code === "not_found" && params?.deleted) return;
      const msg = `Skipped message ${arrival.seq} of the stream, for ${share.room}: ${error.message}`;
      log({ level: "warn", event: "skipped", room: share.room, sequence: arrival.seq, msg });
    }
  }

  /**
   * An edit made on a third node can reach a bridge before its original, and an original can have expired.
   * So each edit is first offered under the original's key: a repeat as a rule, and else its stand-in.
   */
  private async standIn({ replacesKey, ...params }: Params<"import">): Promise<void> {
    if (replacesKey === undefined || params.deleted) return;
    await this.route.daemon.call("import", { ...params, key: replacesKey }).catch((error) => {
      if (!isPermanent(error)) throw error;
    });
  }

  private paramsOf({ seq, data }: Arrival, via: string): Params<"import"> {
    const { share, stream, maxAgeMs } = this.route;
    const payload = decodePayload(data);
    return {
      to: share.room,
      from: payload.from || via,
      via,
      // A stream that is made anew counts from 1 again.
      key: payload.id ? `id:${payload.id}` : `seq:${Date.parse(stream.created)}:${seq}`,
      // A message can be exported again until it is as old as the stream's limit, and then stays as long again.
      keepKeyMs: maxAgeMs === null ? foreverMs : Math.min(foreverMs, 2 * maxAgeMs + dayMs),
      level: payload.level ?? undefined,
      time: payload.time ?? undefined,
      replacesKey: payload.replaces ? `id:${payload.replaces}` : undefined,
      ...(payload.deleted ? { deleted: true } : { text: textOf(payload) }),
    };
  }
}

export async function importRoom(route: Route): Promise<void> {
  // With this settled for the connection, "forbidden" can only be about a message.
  await checkMayImport(route.daemon, route.share);
  await new Promise((resolve, reject) => {
    new RoomReader(route, new Importer(route, reject)).run().then(resolve, reject);
  });
}
