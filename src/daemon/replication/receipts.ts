import { parseMessageId } from "../../protocol/model/ids.js";
import type { BodyOf } from "../../protocol/wire/frames.js";
import type { Catalog } from "./catalog.js";
import type { LogStore } from "./environment.js";
import type { Path, Relay } from "./relay.js";

/** Fetches a stored message's file, and calls back once it is on disk. If the fetch fails, it never calls back. */
export type FetchFile = (message: string, done: () => void) => void;

interface ReceiptRequest {
  message: string;
  log: string;
  seq: number;
  file: boolean;
  returnPath: Path;
}

/** Past this limit the oldest request is dropped. That is safe, because a waiting node repeats its request. */
const maxPendingRequests = 4096;

/** Answers other nodes' `receipt?` requests, each once its message is durable here. `Waits` is the asking side. */
export class Receipts {
  readonly #pending = new Map<string, ReceiptRequest>();

  constructor(
    private readonly catalog: Catalog,
    private readonly logStore: Pick<LogStore, "read">,
    private readonly relay: Relay,
    private readonly fetchFile: FetchFile,
    private readonly requestSync: (log: string, seq: number) => void,
  ) {
    relay.listen((body, returnPath) => {
      if (body.t === "receipt?") this.#onRequest(body, returnPath);
    });
  }

  onSynced(): void {
    for (const [key, request] of this.#pending) if (this.#tryAnswer(request)) this.#pending.delete(key);
  }

  #onRequest({ message, nodes, file }: BodyOf<"receipt?">, returnPath: Path): void {
    const id = parseMessageId(message);
    if (!id || (nodes && !nodes.includes(this.catalog.node))) return;
    const request = { ...id, message, file, returnPath };
    if (this.#tryAnswer(request)) return;
    this.requestSync(id.log, id.seq);
    this.#pending.set(`${returnPath.at(-1)} ${message}`, request);
    const [oldest] = this.#pending.keys();
    if (oldest && this.#pending.size > maxPendingRequests) this.#pending.delete(oldest);
  }

  /** Returns false if the message is not durable yet, so that the request has to be kept. */
  #tryAnswer({ message, log, seq, file, returnPath }: ReceiptRequest): boolean {
    if ((this.catalog.logs.get(log)?.durable ?? 0) < seq) return false;
    // A log's head also moves past skipped messages, and those get no receipt.
    if (!this.logStore.read(log, seq - 1, seq, 1)) return true;
    const send = () => this.relay.send(returnPath, { t: "receipt", message });
    if (file) this.fetchFile(message, send);
    else send();
    return true;
  }
}
