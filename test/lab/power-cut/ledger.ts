import { createHash, randomBytes } from "node:crypto";
import { expect } from "vitest";
import type { Client } from "../../../src/client/index.js";
import type { Message } from "../../../src/protocol/model/message.js";

export interface Load {
  room: string;
  /** How many sends may be unanswered at once. */
  window: number;
  textBytes: number;
  /** If this is set, each message has a file, and every third message is deleted again. */
  fileBytes?: number;
}

interface Send {
  key: string;
  text: string;
  data?: Buffer;
  askedAt: number;
  /** Set once the daemon has acknowledged the send. */
  answer?: { id: string; at: number };
  /** Set while a delete is unanswered, which may then take effect or not. */
  deleting?: boolean;
  fileChecked?: boolean;
}

const sha256 = (data: Buffer | string) => createHash("sha256").update(data).digest("hex");
const keyOf = (text: string) => text.split(" ")[0];

/** One client's sends to one room, and what the daemon answered. It lives on the host, where no power is cut. */
export class Ledger {
  readonly counts = { acknowledged: 0, deleted: 0, pruned: 0, unansweredButStored: 0, unansweredAndLost: 0 };
  /** When the newest of the pruned sends was made. */
  prunedUntil = 0;
  /** The sends that have been neither deleted nor pruned, oldest first. */
  #sends: Send[] = [];
  #nextNumber = 0;

  constructor(
    readonly load: Load,
    /** The once-key of every id that any client has seen. */
    private readonly keysById: Map<string, string>,
  ) {}

  /** When the oldest of the remaining sends was acknowledged. */
  get keptSince(): number {
    return this.#sends[0]?.answer?.at ?? Number.POSITIVE_INFINITY;
  }

  noteId({ id, text }: Message): void {
    expect(this.keysById.get(id) ?? keyOf(text), `the message with the id ${id}`).toBe(keyOf(text));
    this.keysById.set(id, keyOf(text));
  }

  /** Sends until the connection fails, and returns the errors that ended it. */
  sendUntilCut(client: Client): Promise<unknown[]> {
    const sendMany = async () => {
      for (;;) {
        const count = this.#nextNumber++;
        const { room, textBytes, fileBytes } = this.load;
        const key = `${room.slice(1)}-${count}`;
        const text = `${key} `.padEnd(textBytes, `${sha256(key)} `);
        const send: Send = { key, text, askedAt: performance.now() };
        if (fileBytes) send.data = randomBytes(1 + ((count * 7919) % fileBytes));
        this.#sends.push(send);
        const { id } = await this.#send(client, send);
        if (!fileBytes || count % 3 !== 2) continue;
        send.deleting = true;
        await client.call("delete", { id });
        this.#sends.splice(this.#sends.lastIndexOf(send), 1);
        this.counts.deleted++;
      }
    };
    return Promise.all(Array.from({ length: this.load.window }, () => sendMany().catch((error) => error)));
  }

  /**
   * The room must hold every acknowledged send, in order, and after those at most the unanswered ones.
   * If `mayPrune` is set, the oldest may be missing. Returns the sends that are stored.
   */
  check(history: Message[], mayPrune: boolean): Send[] {
    const keys = new Set(history.map(({ text }) => keyOf(text)));
    this.#sends = this.#sends.filter(({ key, deleting }) => !deleting || keys.has(key));
    for (const send of this.#sends) send.deleting = false;
    while (mayPrune && this.#sends[0]?.answer && !keys.has(this.#sends[0].key)) {
      this.prunedUntil = this.#sends.shift().askedAt;
      this.counts.pruned++;
    }
    const stored = this.#sends.filter(({ answer }, index) => answer || index < history.length);
    expect(
      history.map(({ id, text, file }) => [keyOf(text), id, sha256(text), file?.sha256].join(" ")),
      `the history of ${this.load.room}`,
    ).toEqual(
      stored.map(({ key, answer, text, data }, index) =>
        [key, (answer ?? history[index]).id, sha256(text), data && sha256(data)].join(" "),
      ),
    );
    for (const message of history) this.noteId(message);
    return stored;
  }

  /** Reads back the files that have not been read before, or all of them. Call `check` first. */
  async checkFiles(client: Client, history: Message[], all: boolean): Promise<void> {
    for (const [index, { id, file }] of history.entries()) {
      const send = this.#sends[index];
      if (!file || (send.fileChecked && !all)) continue;
      const chunks: Buffer[] = [];
      for await (const chunk of client.download(id)) chunks.push(chunk);
      expect(sha256(Buffer.concat(chunks)), `the file of ${send.key}`).toBe(sha256(send.data));
      send.fileChecked = true;
    }
  }

  /** Repeats each unanswered send with its once-key. Exactly those that were stored must be called duplicates. */
  async retry(client: Client, stored: Send[]): Promise<void> {
    for (const send of this.#sends.filter(({ answer }) => !answer)) {
      const wasStored = stored.includes(send);
      const { duplicate = false } = await this.#send(client, send);
      expect(duplicate, `whether ${send.key} is a duplicate`).toBe(wasStored);
      this.counts[wasStored ? "unansweredButStored" : "unansweredAndLost"]++;
    }
  }

  async #send(client: Client, send: Send): Promise<Message> {
    const { key, text, data } = send;
    const file = data && { upload: await client.upload([data]), name: key };
    const message = await client.call("send", { to: this.load.room, text, once: key, file });
    send.answer = { id: message.id, at: performance.now() };
    this.counts.acknowledged++;
    this.noteId(message);
    return message;
  }
}
