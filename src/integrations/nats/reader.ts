import type { JsMsg, MsgRequest, NextMsgRequest } from "@nats-io/jetstream";
import type { Route } from "./route.js";
import { roomSubjects } from "./subjects.js";

export interface Arrival {
  seq: number;
  subject: string;
  data: Uint8Array;
}

export interface Sink {
  /** Gets each message once, in the stream's order. */
  take(arrival: Arrival): void;
  /** Resolves once all that was taken is on disk. */
  committed(): Promise<void>;
}

const batchBytes = 64 * 2 ** 20;
const batchMessages = 256;
const fetchMs = 10_000;
const heartbeatMs = 1000;
/** An ack covers all before it, and each one is a replicated write, so a burst shares one. */
const ackDelayMs = 50;

/**
 * Reads a room through its durable consumer. JetStream delivers new messages ahead of the ones that a dead
 * bridge or a dead server left unacknowledged, so wherever deliveries may have a gap, the stream fills it.
 */
export class RoomReader {
  /** Everything up to this sequence has been taken. */
  private position: number;
  private readonly batchSize: number;
  private unacked: JsMsg | undefined;

  constructor(
    private readonly route: Route,
    private readonly sink: Sink,
  ) {
    this.position = route.consumer.ack_floor.stream_seq;
    this.batchSize = Math.max(1, Math.min(batchMessages, Math.floor(batchBytes / route.messageBytes)));
  }

  async run(): Promise<void> {
    const { jetstream, consumer: info, signal } = this.route;
    const consumer = jetstream.consumers.getConsumerFromInfo(info);
    if (info.num_ack_pending > 0) await this.fillUpTo(info.delivered.stream_seq);
    while (!signal.aborted) {
      const batch = await consumer.fetch({
        max_messages: this.batchSize,
        expires: fetchMs,
        idle_heartbeat: heartbeatMs,
      });
      const stop = () => batch.stop();
      signal.addEventListener("abort", stop);
      try {
        await this.read(batch);
      } finally {
        signal.removeEventListener("abort", stop);
        stop();
      }
      await this.sink.committed();
      this.route.working();
    }
  }

  private async read(batch: AsyncIterable<JsMsg>): Promise<void> {
    let expected: number | undefined;
    for await (const message of batch) {
      const { seq, subject, data, redelivered, info } = message;
      // A consumer that was made anew, perhaps on a new stream, has to be asked where it stands.
      if (!redelivered && seq <= this.position) throw new Error("the consumer went back");
      if (redelivered || info.deliverySequence !== expected) await this.fillUpTo(seq - 1);
      expected = redelivered ? undefined : info.deliverySequence + 1;
      this.take({ seq, subject, data });
      this.ackAfterCommit(message);
    }
  }

  private take(arrival: Arrival): void {
    this.route.signal.throwIfAborted();
    if (arrival.seq <= this.position) return;
    this.position = arrival.seq;
    this.sink.take(arrival);
  }

  private async fillUpTo(last: number): Promise<void> {
    const { manager, share } = this.route;
    for (let taken = 1; this.position < last; taken++) {
      const next: NextMsgRequest = { seq: this.position + 1, next_by_subj: roomSubjects(share) };
      // The client's types leave this form out, though servers have had it since 2.9.
      const stored = await manager.streams.getMessage(share.stream, next as MsgRequest);
      if (!stored) return this.confirmNoneUpTo(last, next);
      if (stored.seq > last) return;
      this.take(stored);
      if (taken % this.batchSize === 0) await this.sink.committed();
    }
  }

  /** A server that has just become leader may not have applied everything yet. */
  private async confirmNoneUpTo(last: number, next: NextMsgRequest): Promise<void> {
    const { manager, share } = this.route;
    const { state } = await manager.streams.info(share.stream);
    const stored = await manager.streams.getMessage(share.stream, next as MsgRequest);
    if (state.last_seq < last || (stored && stored.seq <= last))
      throw new Error("the stream is still catching up");
  }

  private ackAfterCommit(message: JsMsg): void {
    const isScheduled = this.unacked !== undefined;
    if (!this.unacked || message.seq > this.unacked.seq) this.unacked = message;
    if (isScheduled) return;
    setTimeout(() => {
      const newest = this.unacked;
      this.unacked = undefined;
      // A failed commit ends the route by itself, and a lost ack only brings a redelivery.
      this.sink
        .committed()
        .then(() => newest?.ack())
        .catch(() => {});
    }, ackDelayMs);
  }
}
