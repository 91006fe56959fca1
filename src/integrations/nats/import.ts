import { ChatError, type Client, type Params } from "../../client/index.js";
import type { Attempt } from "./attempt.js";
import { decodePayload, textOf } from "./payload.js";
import { RoomReader, type Sink, type StreamMessage } from "./reader.js";
import { FatalError } from "./retry.js";
import { clusterOf, type SharedRoom } from "./subjects.js";

const dayMs = 86_400_000;
const foreverMs = 36_500 * dayMs;
/** These errors are caused by the message itself, so a retry would fail in the same way. */
const permanentErrors = ["invalid", "invalid_request", "too_large", "not_found", "forbidden"];

function isPermanent(error: unknown): error is ChatError {
  return error instanceof ChatError && permanentErrors.includes(error.code);
}

/** Tests the permission by deleting a message that cannot exist. A user who may import gets `not_found`. */
export async function checkMayImport(daemon: Client, { room, cluster }: SharedRoom): Promise<void> {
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
    if (error.code === "forbidden") throw new FatalError("forbidden", error.message);
    if (error.code !== "not_found") throw error;
  }
}

/** Pipelines imports into the daemon, which keeps their order and commits them in groups. */
class Importer implements Sink {
  private pending: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly attempt: Attempt,
    private readonly onError: (error: unknown) => void,
  ) {}

  write(message: StreamMessage): void {
    this.pending = Promise.all([this.pending, this.importMessage(message)]).then(() => {});
    this.pending.catch(this.onError);
  }

  async committed(): Promise<void> {
    await this.pending;
  }

  private async importMessage(message: StreamMessage): Promise<void> {
    const { daemon, shared, logger, onProgress } = this.attempt;
    const via = clusterOf(message.subject);
    if (via === shared.cluster) return;
    let params: Params<"import"> | undefined;
    try {
      if (!via)
        throw new ChatError(
          "invalid",
          "The last level of its subject is not a cluster's name in lower case.",
        );
      params = this.paramsOf(message, via);
      await Promise.all([this.ensureOriginal(params), daemon.call("import", params)]);
      onProgress();
    } catch (error) {
      if (!isPermanent(error)) throw error;
      // If the original was deleted before it was exported, there is nothing here to delete.
      if (error.code === "not_found" && params?.deleted) return;
      const msg = `Skipped message ${message.seq} of the stream, for ${shared.room}: ${error.message}`;
      logger({ level: "warn", event: "skipped", room: shared.room, sequence: message.seq, msg });
    }
  }

  /**
   * An edit made on a third node can reach a bridge before its original, and an original can have expired.
   * So each edit is first imported under the original's key. Usually the daemon drops that as a duplicate.
   * If the original is missing, the edit takes its place.
   */
  private async ensureOriginal({ replacesKey, ...params }: Params<"import">): Promise<void> {
    if (replacesKey === undefined || params.deleted) return;
    await this.attempt.daemon.call("import", { ...params, key: replacesKey }).catch((error) => {
      if (!isPermanent(error)) throw error;
    });
  }

  private paramsOf({ seq, data }: StreamMessage, via: string): Params<"import"> {
    const { shared, stream, maxAgeMs } = this.attempt;
    const payload = decodePayload(data);
    return {
      to: shared.room,
      from: payload.from || via,
      via,
      // The key includes the creation time, because a stream that is created again restarts its sequence at 1.
      key: payload.id ? `id:${payload.id}` : `seq:${Date.parse(stream.created)}:${seq}`,
      // A message can be exported again until it is as old as the stream's limit, and then stays as long again.
      keepKeyMs: maxAgeMs === null ? foreverMs : Math.min(foreverMs, 2 * maxAgeMs + dayMs),
      level: payload.level ?? undefined,
      title: payload.title || undefined,
      tags: payload.tags ?? undefined,
      time: payload.time ?? undefined,
      replacesKey: payload.replaces ? `id:${payload.replaces}` : undefined,
      ...(payload.deleted ? { deleted: true } : { text: textOf(payload) }),
    };
  }
}

export async function importRoom(attempt: Attempt): Promise<void> {
  // After this check, a "forbidden" error on this connection can only be about one message.
  await checkMayImport(attempt.daemon, attempt.shared);
  await new Promise((resolve, reject) => {
    new RoomReader(attempt, new Importer(attempt, reject)).run().then(resolve, reject);
  });
}
