// What `doctor` says to a daemon: 8 bytes each way, then 64 KiB each way. It needs no key and reveals nothing.
import type { Duplex } from "node:stream";

export const CHECK_GREETING = Buffer.from("RDMACHT?");
/** Many packets of the largest MTU. It goes both ways, since a wrong MTU may drop only one. */
export const FILLER_BYTES = 65_536;

/** Answers a stream whose greeting has been read. `rest` is what was read beyond it. */
export function answerCheck(stream: Duplex, rest: Buffer = Buffer.alloc(0)): void {
  let awaited = FILLER_BYTES;
  const take = (chunk: Buffer) => {
    if (awaited < chunk.length) stream.destroy();
    awaited -= chunk.length;
    if (awaited === 0 && chunk.length > 0) stream.end(Buffer.alloc(FILLER_BYTES));
  };
  stream.on("error", () => stream.destroy()).write(CHECK_GREETING);
  take(rest);
  stream.on("data", take).resume();
}
