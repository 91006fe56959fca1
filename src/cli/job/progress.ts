import { randomUUID } from "node:crypto";
import { StringDecoder } from "node:string_decoder";
import type { Client, SendOptions } from "../../client/client.js";
import { codeOf } from "../../errors.js";
import { newestFrame } from "../../text/progress-frame.js";
import type { JobLink } from "./job-link.js";

const updateMs = 1000;
/** The end of the output that is searched for a frame. */
const tailBytes = 16 * 1024;

/** Keeps one message showing a program's newest output. Nothing that it does waits for the daemon, except `finish`. */
export class Progress {
  #chunks: Buffer[] = [];
  #bytes = 0;
  #hasNewOutput = false;
  #frame: string | null = null;
  /** The frame that the message is known to show. */
  #shown: string | null = null;
  #id: string | undefined;
  #once: string;
  #updating: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #finished = false;

  constructor(
    private readonly link: JobLink,
    private readonly to: string,
    private readonly label: string,
    private readonly options: SendOptions = {},
  ) {
    this.#id = options.replace;
    this.#once = options.once ?? randomUUID();
  }

  /** This runs for every chunk of output, so it only keeps a reference. */
  onOutput(chunk: Buffer): void {
    this.#chunks.push(chunk);
    this.#bytes += chunk.length;
    this.#hasNewOutput = true;
    if (this.#bytes >= 2 * tailBytes) this.#keepTail();
    if (!this.#timer && !this.#updating) this.#updateAfter(0);
  }

  /** Sends the last frame. It never rejects. */
  async finish(): Promise<void> {
    this.#finished = true;
    clearTimeout(this.#timer);
    this.#readFrame();
    if (this.#frame === this.#shown && !this.#updating) return;
    const sendLast = async (client: Client) => {
      // An edit need not wait for the one before it. A daemon that is frozen then finds both when it wakes.
      if (this.#id === undefined) await this.#updating;
      else if (this.#updating) this.#shown = null;
      for (let attempts = 3; attempts > 0 && this.#frame !== this.#shown; attempts--)
        await this.#send(client);
    };
    await this.link.lastCall(sendLast).catch((error) => this.#warn(error));
  }

  #keepTail(): void {
    const last = this.#chunks.at(-1) as Buffer;
    const tail = (last.length >= tailBytes ? last : Buffer.concat(this.#chunks)).subarray(-tailBytes);
    [this.#chunks, this.#bytes] = [[tail], tail.length];
  }

  #readFrame(): void {
    if (!this.#hasNewOutput) return;
    this.#hasNewOutput = false;
    this.#keepTail();
    // The decoder leaves out a character whose last bytes have not arrived.
    this.#frame = newestFrame(new StringDecoder().write(this.#chunks[0] as Buffer)) ?? this.#frame;
  }

  #updateAfter(ms: number): void {
    if (this.#finished) return;
    this.#timer = setTimeout(() => {
      this.#timer = undefined;
      this.#readFrame();
      if (this.#frame !== this.#shown) this.#updating = this.#update();
      else if (ms === 0) this.#updateAfter(updateMs);
    }, ms);
  }

  async #update(): Promise<void> {
    try {
      await this.#send(await this.link.client());
    } catch (error) {
      this.#warn(error);
    }
    this.#updating = undefined;
    this.#updateAfter(updateMs);
  }

  async #send(client: Client): Promise<void> {
    const [frame, id] = [this.#frame, this.#id];
    const text = this.label ? `${this.label}: ${frame}` : `${frame}`;
    const { level, title, tags, replyTo } = this.options;
    const place = id === undefined ? { once: this.#once, replyTo } : { replace: id };
    try {
      const sent = await client.send(this.to, text, { level, title, tags, ...place });
      this.#id ??= sent.id;
      if (!sent.duplicate) this.#shown = frame;
    } catch (error) {
      if (id === undefined || codeOf(error) !== "not_found") throw error;
      // The message has been pruned or deleted, or this server lacks it, so another takes its place.
      [this.#id, this.#once] = [undefined, randomUUID()];
    }
  }

  #warn(error: unknown): void {
    this.link.warnOnce("Progress is not being reported, but the job is not affected.", error);
  }
}
