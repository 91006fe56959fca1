import {
  AckPolicy,
  type ConsumerInfo,
  DeliverPolicy,
  JetStreamApiCodes,
  type JetStreamManager,
  RetentionPolicy,
  type StreamInfo,
} from "@nats-io/jetstream";
import { millis, type NatsConnection, nanos } from "@nats-io/transport-node";
import { StreamCreator } from "./create-stream.js";
import type { BridgeLogger } from "./logger.js";
import { apiCodes, explainRefusal, hasCode, Refusal } from "./refusals.js";
import { FatalError } from "./retry.js";
import { consumerName, matchesSubject, ownSubject, roomSubjects, type SharedRoom } from "./subjects.js";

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

/** Says what makes an existing stream unfit for the room, if anything does. */
function faultOf({ config }: StreamInfo, shared: SharedRoom): string | undefined {
  const { retention, sealed, no_ack, subjects } = config;
  const subject = ownSubject(shared);
  if (retention !== RetentionPolicy.Limits)
    return `has ${retention} retention, but the bridge needs limits retention`;
  if (sealed) return "is sealed";
  if (no_ack) return "does not acknowledge messages";
  if (subjects?.every((pattern) => !matchesSubject(pattern, subject)))
    return `does not take the subject ${subject}`;
  return undefined;
}

/** Creates the stream and the consumers if they are missing, both at start-up and after NATS has lost them. */
export class StreamSetup {
  private readonly inFlight = new Map<string, Promise<unknown>>();
  private readonly creator: StreamCreator;

  constructor(
    private readonly nats: NatsConnection,
    private readonly manager: JetStreamManager,
    private readonly options: { node: string; replicas: number | undefined; logger: BridgeLogger },
  ) {
    this.creator = new StreamCreator(manager, options);
  }

  async prepare(shared: SharedRoom): Promise<StreamResources> {
    const stream = await this.deduplicate(shared.stream, () => this.findOrCreateStream(shared.stream));
    const { max_age, max_msg_size } = stream.config;
    const maxMessageBytes = Math.min(
      this.nats.info?.max_payload ?? 2 ** 20,
      max_msg_size > 0 ? max_msg_size : Infinity,
    );
    const fault = faultOf(stream, shared);
    if (fault)
      throw new FatalError(
        "invalid",
        `The stream ${shared.stream} ${fault}. Name another stream with --stream.`,
      );
    if (maxMessageBytes < minMessageBytes) {
      throw new FatalError(
        "invalid",
        `NATS accepts messages of at most ${maxMessageBytes} bytes here, but the bridge needs at least ${minMessageBytes}.`,
      );
    }
    const consumer = await this.deduplicate(shared.room, () => this.claimConsumer(shared)).catch((error) => {
      throw explainRefusal(`the consumer for ${shared.room} could not be set up`, error);
    });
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
      if (hasCode(error, JetStreamApiCodes.StreamNotFound))
        return this.creator.create(name, Boolean(this.nats.info?.cluster));
      const problem = `the stream ${name} could not be looked up`;
      const { jetstream, cluster } = this.nats.info ?? {};
      if (!jetstream && !cluster && error instanceof Error && error.name === "JetStreamNotEnabled")
        throw new Refusal(problem, error, "Start nats-server with --jetstream");
      throw explainRefusal(problem, error);
    }
  }

  private async claimConsumer(shared: SharedRoom): Promise<ConsumerInfo> {
    const { consumers } = this.manager;
    const name = consumerName(shared);
    const description = `the bridge on ${this.options.node}`;
    const found = await consumers.info(shared.stream, name).catch((error) => {
      if (!hasCode(error, JetStreamApiCodes.ConsumerNotFound)) throw error;
    });
    if (!found) {
      const config = {
        durable_name: name,
        description,
        filter_subject: roomSubjects(shared),
        deliver_policy: DeliverPolicy.All,
        ack_policy: AckPolicy.All,
        ack_wait: nanos(ackWaitMs),
      };
      return consumers.add(shared.stream, { ...config, max_ack_pending: 10_000 }).catch((error) => {
        if (!hasCode(error, apiCodes.ackPendingTooHigh)) throw error;
        // The server then chooses the most that its limits allow.
        return consumers.add(shared.stream, config);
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
