import { parseMessageId } from "../../protocol/model/ids.js";
import type { BodyOf } from "../../protocol/wire/frames.js";
import type { Catalog } from "./catalog.js";
import type { LogStore } from "./environment.js";
import type { Path, Relay } from "./relay.js";

/** Fetches a stored message's file, and calls back once it is on disk; on failure, never. */
export type FetchFile = (message: string, done: () => void) => void;

interface Question {
  message: string;
  log: string;
  seq: number;
  file: boolean;
  back: Path;
}

/** The asker asks again, so the oldest can go. */
const mostQuestions = 4096;

/** Answers other nodes' waits, once the message is durable here. */
export class Receipts {
  readonly #open = new Map<string, Question>();

  constructor(
    private readonly catalog: Catalog,
    private readonly logStore: LogStore,
    private readonly relay: Relay,
    private readonly fetchFile: FetchFile,
    private readonly hurry: (log: string, seq: number) => void,
  ) {
    relay.listen((body, back) => {
      if (body.t === "receipt?") this.#onQuestion(body, back);
    });
  }

  onSynced(): void {
    for (const [key, question] of this.#open) if (this.#answer(question)) this.#open.delete(key);
  }

  #onQuestion({ message, nodes, file }: BodyOf<"receipt?">, back: Path): void {
    const id = parseMessageId(message);
    if (!id || (nodes && !nodes.includes(this.catalog.node))) return;
    const question = { ...id, message, file, back };
    if (this.#answer(question)) return;
    this.hurry(id.log, id.seq);
    this.#open.set(`${back.at(-1)} ${message}`, question);
    const [oldest] = this.#open.keys();
    if (oldest && this.#open.size > mostQuestions) this.#open.delete(oldest);
  }

  /** Returns whether the question is dealt with. */
  #answer({ message, log, seq, file, back }: Question): boolean {
    if ((this.catalog.logs.get(log)?.durable ?? 0) < seq) return false;
    // The head also passes messages that were skipped.
    if (!this.logStore.read(log, seq - 1, seq, 1)) return true;
    const send = () => this.relay.send(back, { t: "receipt", message });
    if (file) this.fetchFile(message, send);
    else send();
    return true;
  }
}
