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
import type { Log } from "./log.js";
import { Refusal } from "./retry.js";
import { consumerName, roomSubjects, type Share } from "./subjects.js";

const keptMs = 30 * 86_400_000;
/** Longer than a publish can be in doubt. */
const duplicateWindowMs = 120_000;
const ackWaitMs = 10_000;
/** Room for every field but the text, at its longest. */
const leastMessageBytes = 4096;

export interface Prepared {
  stream: StreamInfo;
  consumer: ConsumerInfo;
  /** How long the stream keeps a message; null for ever. */
  maxAgeMs: number | null;
  /** The most that a message may take, headers included. */
  messageBytes: number;
}

const hasCode = (error: unknown, code: number) => error instanceof JetStreamApiError && error.code === code;

/** Makes the stream and the consumers where they are missing: at the start, and after NATS lost them. */
export class StreamSetup {
  private readonly underWay = new Map<string, Promise<unknown>>();

  constructor(
    private readonly nats: NatsConnection,
    private readonly manager: JetStreamManager,
    private readonly options: { node: string; replicas: number | undefined; log: Log },
  ) {}

  async prepare(share: Share): Promise<Prepared> {
    const stream = await this.shared(share.stream, () => this.findStream(share.stream));
    const { max_age, max_msg_size, retention } = stream.config;
    const messageBytes = Math.min(
      this.nats.info?.max_payload ?? 2 ** 20,
      max_msg_size > 0 ? max_msg_size : Infinity,
    );
    if (retention !== RetentionPolicy.Limits) {
      throw new Refusal(
        "invalid",
        `The stream ${share.stream} has ${retention} retention, and needs limits. Name another with --stream.`,
      );
    }
    if (messageBytes < leastMessageBytes) {
      throw new Refusal(
        "invalid",
        `NATS takes messages of ${messageBytes} bytes here, and the bridge needs ${leastMessageBytes}.`,
      );
    }
    const consumer = await this.shared(share.room, () => this.claimConsumer(share));
    return { stream, consumer, maxAgeMs: max_age > 0 ? millis(max_age) : null, messageBytes };
  }

  /** Loops that fail together ask together, and one request will do for all. */
  private shared<T>(key: string, ask: () => Promise<T>): Promise<T> {
    if (!this.underWay.has(key))
      this.underWay.set(
        key,
        ask().finally(() => this.underWay.delete(key)),
      );
    return this.underWay.get(key) as Promise<T>;
  }

  private async findStream(name: string): Promise<StreamInfo> {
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
        max_age: nanos(keptMs),
        duplicate_window: nanos(duplicateWindowMs),
      })
      .catch((error) => {
        throw new Error(
          `the stream ${name} could not be made with --replicas ${replicas} (${messageOf(error)})`,
        );
      });
    this.options.log({
      level: "info",
      event: "stream-made",
      msg: `Made the stream ${name}, with replicas: ${replicas}.`,
    });
    return stream;
  }

  private async claimConsumer(share: Share): Promise<ConsumerInfo> {
    const { consumers } = this.manager;
    const name = consumerName(share);
    const description = `the bridge on ${this.options.node}`;
    const found = await consumers.info(share.stream, name).catch((error) => {
      if (!hasCode(error, JetStreamApiCodes.ConsumerNotFound)) throw error;
    });
    if (!found) {
      return consumers.add(share.stream, {
        durable_name: name,
        description,
        filter_subject: roomSubjects(share),
        deliver_policy: DeliverPolicy.All,
        ack_policy: AckPolicy.All,
        ack_wait: nanos(ackWaitMs),
        max_ack_pending: 10_000,
      });
    }
    if (found.config.description === description) return found;
    // Once-keys belong to one node, so two nodes would each import everything.
    if (found.num_waiting > 0) {
      throw new Refusal(
        "invalid",
        `${share.room} is already shared under the name ${share.cluster}, by ${found.config.description}.\n` +
          "Run one bridge for a room in each cluster, and give each cluster its own --cluster name.",
      );
    }
    return consumers.update(share.stream, name, { description });
  }
}
