import {
  AckPolicy,
  type ConsumerInfo,
  DeliverPolicy,
  JetStreamApiCodes,
  JetStreamApiError,
  type JetStreamManager,
  RetentionPolicy,
  StorageType,
  type StreamInfo,
} from "@nats-io/jetstream";
import { millis, type NatsConnection, nanos } from "@nats-io/transport-node";
import { messageOf } from "../../errors.js";
import type { BridgeLogger } from "./logger.js";
import { FatalError } from "./retry.js";
import { consumerName, roomSubjects, type SharedRoom } from "./subjects.js";

const defaultMaxAgeMs = 30 * 86_400_000;
/** This is longer than the outcome of a publish can stay unknown, so a retried publish is stored only once. */
const duplicateWindowMs = 120_000;
const ackWaitMs = 10_000;
/** This is enough for every field except the text, each at its longest. */
const minMessageBytes = 4096;

export interface StreamResources {
  stream: StreamInfo;
  consumer: ConsumerInfo;
  /** How long the stream keeps a message, or null if there is no limit. */
  maxAgeMs: number | null;
  /** The largest message that the server and the stream accept, including its headers. */
  maxMessageBytes: number;
}

const hasCode = (error: unknown, code: number) => error instanceof JetStreamApiError && error.code === code;

/** Creates the stream and the consumers if they are missing, both at start-up and after NATS has lost them. */
export class StreamSetup {
  private readonly inFlight = new Map<string, Promise<unknown>>();

  constructor(
    private readonly nats: NatsConnection,
    private readonly manager: JetStreamManager,
    private readonly options: { node: string; replicas: number | undefined; logger: BridgeLogger },
  ) {}

  async prepare(shared: SharedRoom): Promise<StreamResources> {
    const stream = await this.deduplicate(shared.stream, () => this.findOrCreateStream(shared.stream));
    const { max_age, max_msg_size, retention } = stream.config;
    const maxMessageBytes = Math.min(
      this.nats.info?.max_payload ?? 2 ** 20,
      max_msg_size > 0 ? max_msg_size : Infinity,
    );
    if (retention !== RetentionPolicy.Limits) {
      throw new FatalError(
        "invalid",
        `The stream ${shared.stream} has ${retention} retention, but the bridge needs limits retention. Name another stream with --stream.`,
      );
    }
    if (maxMessageBytes < minMessageBytes) {
      throw new FatalError(
        "invalid",
        `NATS accepts messages of at most ${maxMessageBytes} bytes here, but the bridge needs at least ${minMessageBytes}.`,
      );
    }
    const consumer = await this.deduplicate(shared.room, () => this.claimConsumer(shared));
    return { stream, consumer, maxAgeMs: max_age > 0 ? millis(max_age) : null, maxMessageBytes };
  }

  /** The loops of all rooms tend to fail and retry together, so concurrent callers share one request. */
  private deduplicate<T>(key: string, request: () => Promise<T>): Promise<T> {
    if (!this.inFlight.has(key))
      this.inFlight.set(
        key,
        request().finally(() => this.inFlight.delete(key)),
      );
    return this.inFlight.get(key) as Promise<T>;
  }

  private async findOrCreateStream(name: string): Promise<StreamInfo> {
    try {
      return await this.manager.streams.info(name);
    } catch (error) {
      if (!hasCode(error, JetStreamApiCodes.StreamNotFound)) throw error;
    }
    const replicas = this.options.replicas ?? (this.nats.info?.cluster ? 3 : 1);
    const stream = await this.manager.streams
      .add({
        name,
        description: "Rooms shared by rdma-chat bridges",
        subjects: [`${name}.>`],
        storage: StorageType.File,
        num_replicas: replicas,
        max_age: nanos(defaultMaxAgeMs),
        duplicate_window: nanos(duplicateWindowMs),
      })
      .catch((error) => {
        throw new Error(
          `the stream ${name} could not be created with --replicas ${replicas} (${messageOf(error)})`,
        );
      });
    this.options.logger({
      level: "info",
      event: "stream-made",
      msg: `Created the stream ${name} with ${replicas} ${replicas === 1 ? "replica" : "replicas"}.`,
    });
    return stream;
  }

  private async claimConsumer(shared: SharedRoom): Promise<ConsumerInfo> {
    const { consumers } = this.manager;
    const name = consumerName(shared);
    const description = `the bridge on ${this.options.node}`;
    const found = await consumers.info(shared.stream, name).catch((error) => {
      if (!hasCode(error, JetStreamApiCodes.ConsumerNotFound)) throw error;
    });
    if (!found) {
      return consumers.add(shared.stream, {
        durable_name: name,
        description,
        filter_subject: roomSubjects(shared),
        deliver_policy: DeliverPolicy.All,
        ack_policy: AckPolicy.All,
        ack_wait: nanos(ackWaitMs),
        max_ack_pending: 10_000,
      });
    }
    if (found.config.description === description) return found;
    // Once-keys belong to one node, so two nodes would each import everything.
    if (found.num_waiting > 0) {
      throw new FatalError(
        "invalid",
        `${shared.room} is already shared under the name ${shared.cluster}, by ${found.config.description}.\n` +
          "Run one bridge for a room in each cluster, and give each cluster its own --cluster name.",
      );
    }
    return consumers.update(shared.stream, name, { description });
  }
}
