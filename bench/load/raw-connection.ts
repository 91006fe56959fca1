import { once } from "node:events";
import { createConnection, type Socket } from "node:net";

export const requestLine = (id: number | undefined, method: string, params: unknown = {}) =>
  `${JSON.stringify({ jsonrpc: "2.0", id, method, params })}\n`;

/** A client that only counts the lines that it gets, so that it leaves the processor to the daemon. */
export class RawConnection {
  errors = 0;
  #lines = 0;
  #awaited = 0;
  #wake = () => {};

  private constructor(private readonly socket: Socket) {
    socket.on("data", (chunk: Buffer) => {
      for (let at = chunk.indexOf(10); at >= 0; at = chunk.indexOf(10, at + 1)) this.#lines++;
      if (chunk.includes('"error":{')) this.errors++;
      if (this.#lines >= this.#awaited) this.#wake();
    });
    socket.on("error", () => {}).on("close", () => this.#wake());
  }

  static async open(path: string): Promise<RawConnection> {
    const socket = createConnection(path);
    await once(socket, "connect");
    return new RawConnection(socket);
  }

  static openMany(path: string, count: number): Promise<RawConnection[]> {
    return Promise.all(Array.from({ length: count }, () => RawConnection.open(path)));
  }

  /** Resolves with true after this many more lines, or with false if the daemon closes the connection first. */
  async read(lines: number): Promise<boolean> {
    this.#awaited += lines;
    if (this.#lines < this.#awaited && !this.socket.destroyed) {
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
    }
    return this.#lines >= this.#awaited;
  }

  /** Writes requests and reads their answers. Throws if the connection ends first. */
  async ask(requests: string | Buffer, answers = 1): Promise<void> {
    this.socket.write(requests);
    if (!(await this.read(answers))) throw new Error("The daemon closed a connection.");
  }

  close(): void {
    this.socket.destroy();
  }
}
