import type { JsMsg, MsgRequest, NextMsgRequest } from "@nats-io/jetstream";
import type { Attempt } from "./attempt.js";
import { roomSubjects } from "./subjects.js";

export interface StreamMessage {
  seq: number;
  subject: string;
  data: Uint8Array;
}

export interface Sink {
  /** Receives each message once, in the stream's order. */
  write(message: StreamMessage): void;
  /** Resolves once every message written so far is on disk. */
  committed(): Promise<void>;
}

const maxBatchBytes = 64 * 2 ** 20;
const maxBatchMessages = 256;
const fetchMs = 10_000;
const heartbeatMs = 1000;
/** Each ack is a replicated write and covers all earlier messages, so this delay lets a burst share one ack. */
const ackDelayMs = 50;

/**
 * Reads a room through its durable consumer. JetStream delivers new messages ahead of those that a crashed
 * bridge or server left unacknowledged. To keep the order, the reader fetches messages directly from the
 * stream wherever the deliveries may have a gap.
 */
export class RoomReader {
  /** Every message up to this sequence number has been written to the sink. */
  private deliveredSeq: number;
  private readonly batchSize: number;
  private unacked: JsMsg | undefined;

  constructor(
    private readonly attempt: Attempt,
    private readonly sink: Sink,
  ) {
    this.deliveredSeq = attempt.consumer.ack_floor.stream_seq;
    this.batchSize = Math.max(
      1,
      Math.min(
        maxBatchMessages,
        attempt.consumer.config.max_batch || maxBatchMessages,
        Math.floor(maxBatchBytes / attempt.maxMessageBytes),
      ),
    );
  }

  async run(): Promise<void> {
    const { jetstream, consumer: info, signal } = this.attempt;
    const consumer = jetstream.consumers.getConsumerFromInfo(info);
    if (info.num_ack_pending > 0) await this.fillGapUpTo(info.delivered.stream_seq);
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
      this.attempt.onProgress();
    }
  }

  private async read(batch: AsyncIterable<JsMsg>): Promise<void> {
    let expected: number | undefined;
    for await (const message of batch) {
      const { seq, subject, data, redelivered, info } = message;
      // The consumer was created again, perhaps on a new stream. The next attempt will read its position.
      if (!redelivered && seq <= this.deliveredSeq)
        throw new Error("the consumer restarted from an earlier message");
      if (redelivered || info.deliverySequence !== expected) await this.fillGapUpTo(seq - 1);
      expected = redelivered ? undefined : info.deliverySequence + 1;
      this.deliver({ seq, subject, data });
      this.ackAfterCommit(message);
    }
  }

  private deliver(message: StreamMessage): void {
    this.attempt.signal.throwIfAborted();
    if (message.seq <= this.deliveredSeq) return;
    this.deliveredSeq = message.seq;
    this.sink.write(message);
  }

  private async fillGapUpTo(last: number): Promise<void> {
    const { manager, shared } = this.attempt;
    for (let count = 1; this.deliveredSeq < last; count++) {
      const next: NextMsgRequest = { seq: this.deliveredSeq + 1, next_by_subj: roomSubjects(shared) };
      // The client's types leave this form out, though servers have had it since 2.9.
      const stored = await manager.streams.getMessage(shared.stream, next as MsgRequest);
      if (!stored) return this.confirmNoneUpTo(last, next);
      if (stored.seq > last) return;
      this.deliver(stored);
      if (count % this.batchSize === 0) await this.sink.committed();
    }
  }

  /** A server that has just become leader may not have applied everything yet. */
  private async confirmNoneUpTo(last: number, next: NextMsgRequest): Promise<void> {
    const { manager, shared } = this.attempt;
    const { state } = await manager.streams.info(shared.stream);
    const stored = await manager.streams.getMessage(shared.stream, next as MsgRequest);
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
      // A failed commit ends the attempt by itself, and a lost ack only causes a redelivery.
      this.sink
        .committed()
        .then(() => newest?.ack())
        .catch(() => {});
    }, ackDelayMs);
  }
}
