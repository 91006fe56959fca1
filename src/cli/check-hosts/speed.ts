// Both ends of two measurements of the library's streams, which are what the daemons use.
import { once } from "node:events";
import { connect, createServer, type Socket } from "../../rdma/index.js";
import { summarise } from "../shared/round-trips.js";
import type { Dial, Params, Serving } from "./tasks.js";

export const sizeBytes = { latency: 64, bandwidth: 65_536 };
/** Each measurement runs twice for this long. The first run only lets V8 compile the code. */
const runMs = 1000;

async function serveOne(params: Params<"serve">, answer: (socket: Socket) => void): Promise<Serving> {
  const server = createServer();
  await once(server.listen(params.port, params.localAddress), "listening");
  const done = new Promise((resolve, reject) => {
    server.on("error", reject).once("connection", (socket: Socket) => {
      server.close();
      answer(socket.on("error", reject).on("end", () => resolve(null)));
    });
  });
  return { done };
}

/** `untilBytes` resolves once the server has sent that many more bytes. */
async function measure(
  dial: Dial,
  run: (socket: Socket, untilBytes: (bytes: number) => Promise<void>) => Promise<number>,
): Promise<number> {
  const socket = connect(dial);
  let missingBytes = 0;
  let onArrival = () => {};
  socket.on("data", (data: Buffer) => {
    missingBytes -= data.length;
    if (missingBytes === 0) onArrival();
  });
  const untilBytes = (bytes: number) =>
    new Promise<void>((resolve) => {
      missingBytes += bytes;
      onArrival = resolve;
    });
  const figure = await new Promise<number>((resolve, reject) => {
    socket.on("error", reject).on("end", () => reject(new Error("The other side left too early.")));
    once(socket, "connect")
      .then(() => run(socket, untilBytes))
      .then(() => run(socket, untilBytes))
      .then(resolve, reject);
  });
  await once(socket.end(), "close");
  return figure;
}

export function serveLatency(params: Params<"serve">): Promise<Serving> {
  return serveOne(params, (socket) => socket.on("data", (data: Buffer) => socket.write(data)));
}

/** Returns half of the median round trip in microseconds, as perftest does. */
export function measureLatency(dial: Dial): Promise<number> {
  const message = Buffer.alloc(sizeBytes.latency);
  return measure(dial, async (socket, untilBytes) => {
    const samplesUs: number[] = [];
    for (const endMs = performance.now() + runMs; performance.now() < endMs; ) {
      const startMs = performance.now();
      socket.write(message);
      await untilBytes(message.length);
      samplesUs.push(1000 * (performance.now() - startMs));
    }
    return summarise(samplesUs).medianUs / 2;
  });
}

/** The client sends zeros, and ends each run with a 1. The server answers that with one byte. */
export function serveBandwidth(params: Params<"serve">): Promise<Serving> {
  return serveOne(params, (socket) => socket.on("data", (data: Buffer) => data.at(-1) && socket.write("!")));
}

/** Returns the bytes a second that reached the other process. */
export function measureBandwidth(dial: Dial): Promise<number> {
  const block = Buffer.alloc(sizeBytes.bandwidth);
  return measure(dial, async (socket, untilBytes) => {
    const startMs = performance.now();
    let bytes = 0;
    for (; performance.now() < startMs + runMs; bytes += block.length)
      if (!socket.write(block)) await once(socket, "drain");
    socket.write(Buffer.of(1));
    await untilBytes(1);
    return (1000 * bytes) / (performance.now() - startMs);
  });
}
