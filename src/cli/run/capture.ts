import { execFileSync, spawn } from "node:child_process";
import { closeSync, constants, fstatSync, mkdtempSync, openSync, rmSync } from "node:fs";
import { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { lastLines, mayRedraw, withoutStaleFrames } from "../../text/terminal-output.js";

/** The most output that is kept, and the most that is reported. */
const keptBytes = 128 * 1024;
/** A process that the command left in the background may keep the pipes open, so reading has limits. */
const lingerMs = 500;
const lingerBytes = 4 * 1024 * 1024;

/**
 * Node's own "pipes" are sockets, on which `echo oops >/dev/stderr` fails. Returns null if a real pipe
 * cannot be created.
 */
function realPipe(): { reader: Readable; fd: number } | null {
  let folder: string | undefined;
  try {
    folder = mkdtempSync(join(tmpdir(), "rdma-chat-run-"));
    const path = join(folder, "pipe");
    execFileSync("mkfifo", [path], { stdio: "ignore" });
    const fd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    return { reader: new Socket({ fd, writable: false }), fd: openSync(path, constants.O_WRONLY) };
  } catch {
    return null;
  } finally {
    if (folder) rmSync(folder, { recursive: true, force: true });
  }
}

function sameFile(a: number, b: number): boolean {
  const [first, second] = [fstatSync(a), fstatSync(b)];
  return first.dev === second.dev && first.ino === second.ino;
}

/** Without this, a few minutes of progress bars would push out the lines that were printed before them. */
function shortened(output: Buffer, lineCount: number): Buffer {
  const cut = Math.max(output.lastIndexOf("\r"), output.lastIndexOf("\n"));
  if (cut < 0 || !mayRedraw(output.toString("latin1", 0, cut + 1))) return output;
  const start = withoutStaleFrames(output.toString("utf8", 0, cut), lineCount);
  return Buffer.concat([Buffer.from(start), output.subarray(cut)]);
}

type Writer = NodeJS.WriteStream & { fd: number };

/** Leaves a `cat` to copy the rest of a pipe. Whoever still writes to it would otherwise be killed by SIGPIPE. */
async function handOver(reader: Readable, writer: Writer): Promise<void> {
  const rest = reader.removeAllListeners("data").pause().read() ?? "";
  if (reader.destroyed) return void writer.write(rest);
  // It waits for its descriptor 3 to close, so that what this process has already read goes first.
  const copier = spawn("/bin/sh", ["-c", "read _ <&3; exec cat"], {
    stdio: [reader, writer.fd, "ignore", "pipe"],
  });
  copier.on("error", () => {});
  reader.destroy();
  await new Promise((resolve) => writer.write(rest, resolve));
  copier.stdio[3]?.destroy();
}

/** Forwards a command's stdout and stderr, and keeps the end of that output. */
export class Capture {
  readonly #out = realPipe();
  /** After 2>&1 both streams share one pipe, which keeps their order. */
  readonly #err = sameFile(1, 2) ? this.#out : realPipe();
  readonly stdio = [this.#out?.fd ?? "pipe", this.#err?.fd ?? "pipe"] as const;
  /** The pipes that are still read, each with the stream that it is copied to. */
  readonly #readers = new Map<Readable, Writer>();
  readonly #handOvers: Promise<void>[] = [];
  #onAllClosed = () => {};
  readonly #lineCount: number;
  #chunks: Buffer[] = [];
  #bytes = 0;
  #bytesAfterExit: number | undefined;

  constructor(
    lineCount: number,
    private readonly onOutput: (chunk: Buffer) => void = () => {},
    /** Whether a process that the command leaves in the background can still print after this one has ended. */
    private readonly sparesBackground = false,
  ) {
    this.#lineCount = lineCount;
  }

  start(child: { stdout: Readable | null; stderr: Readable | null } | undefined): void {
    for (const pipe of new Set([this.#out, this.#err])) if (pipe) closeSync(pipe.fd);
    this.#forward(this.#out?.reader ?? child?.stdout, process.stdout);
    if (!this.#err || this.#err !== this.#out)
      this.#forward(this.#err?.reader ?? child?.stderr, process.stderr);
  }

  /** Call this once the command has ended. It reads what is left in the pipes and returns the last lines. */
  async finish(): Promise<string[]> {
    this.#bytesAfterExit = 0;
    for (const reader of this.#readers.keys()) reader.resume();
    // If this process was not scheduled during the wait, setImmediate gives it one more chance to read.
    const timer = setTimeout(() => setImmediate(() => this.#stop()), lingerMs);
    await new Promise<void>((resolve) => {
      this.#onAllClosed = resolve;
      if (this.#readers.size === 0) resolve();
    });
    clearTimeout(timer);
    const text = lastLines(Buffer.concat(this.#chunks).toString(), this.#lineCount).join("\n");
    return text ? Buffer.from(text).subarray(-keptBytes).toString().split("\n") : [];
  }

  /** Resolves once all of the output has left this process. */
  async flushed(): Promise<void> {
    await Promise.all(this.#handOvers);
    for (const stream of [process.stdout, process.stderr])
      await new Promise((resolve) => stream.write("", resolve));
  }

  #stop(): void {
    for (const [reader, writer] of this.#readers) {
      if (this.sparesBackground) this.#handOvers.push(handOver(reader, writer));
      else reader.destroy();
    }
    this.#readers.clear();
    this.#onAllClosed();
  }

  #forward(reader: Readable | null | undefined, writer: Writer): void {
    if (!reader) return;
    this.#readers.set(reader, writer);
    reader
      .on("error", () => {})
      .once("close", () => {
        this.#readers.delete(reader);
        if (this.#readers.size === 0) this.#onAllClosed();
      });
    // Closing the reader gives the command a broken pipe, just as if it had written to the stream directly.
    writer
      .on("error", () => reader.destroy())
      .on("drain", () => this.#readers.has(reader) && reader.resume());
    reader.on("data", (chunk: Buffer) => {
      this.onOutput(chunk);
      if (this.#lineCount > 0) this.#keep(chunk);
      const hasRoom = writer.write(chunk);
      if (this.#bytesAfterExit !== undefined) this.#bytesAfterExit += chunk.length;
      else if (!hasRoom) reader.pause();
      if ((this.#bytesAfterExit ?? 0) > lingerBytes) this.#stop();
    });
  }

  #keep(chunk: Buffer): void {
    this.#chunks.push(chunk);
    this.#bytes += chunk.length;
    if (this.#bytes < 2 * keptBytes) return;
    const end = shortened(Buffer.concat(this.#chunks), this.#lineCount).subarray(-keptBytes);
    this.#chunks = [end];
    this.#bytes = end.length;
  }
}
