// One end of the library benchmark: `serve ADDRESS`, or `drive ADDRESS PORT` with a request a line on stdin.
import { once } from "node:events";
import { createInterface } from "node:readline";
import { connect, createServer, type Socket } from "../src/rdma/index.js";

export interface Request {
  kind: "latency" | "rate";
  sizeBytes: number;
  count: number;
}

const ECHO = 0;
const SINK = 1;

/** The first byte of a stream says what to do with the rest. A sink answers with the number of bytes. */
function serve(socket: Socket): void {
  socket.once("data", ([mode]: Buffer) => {
    if (mode === ECHO) socket.on("data", (data) => socket.write(data));
    socket.on("end", () => socket.end(String(socket.bytesRead - 1)));
    socket.write("+");
  });
}

async function open(host: string, port: number, mode: number): Promise<Socket> {
  const socket = connect({ host, port });
  socket.write(Buffer.of(mode));
  await once(socket, "data");
  return socket;
}

/** The median of half a round trip, in microseconds, as perftest reports it. */
async function latency(socket: Socket, { sizeBytes, count }: Request): Promise<number> {
  const message = Buffer.alloc(sizeBytes);
  const times = new Float64Array(count);
  let done = 0;
  let sentAt = performance.now();
  await new Promise<void>((resolve) => {
    socket.on("data", function onData() {
      const now = performance.now();
      times[done++] = now - sentAt;
      sentAt = now;
      if (done < count) return void socket.write(message);
      socket.off("data", onData);
      resolve();
    });
    socket.write(message);
  });
  await once(socket.end(), "close");
  return ((times.sort()[count >> 1] as number) * 1000) / 2;
}

/** Measures writes per second, until the other side has confirmed that it read them all. */
async function rate(socket: Socket, { sizeBytes, count }: Request): Promise<number> {
  const message = Buffer.alloc(sizeBytes);
  const start = performance.now();
  for (let index = 0; index < count; index++) {
    if (!socket.write(message)) await once(socket, "drain");
  }
  const [answer] = await once(socket.end(), "data");
  const seconds = (performance.now() - start) / 1000;
  if (Number(answer) !== count * sizeBytes)
    throw new Error(`${answer} of ${count * sizeBytes} bytes arrived`);
  return count / seconds;
}

const [role, host = "", port] = process.argv.slice(2);
if (role === "serve") {
  const server = createServer({ allowHalfOpen: true }, serve);
  server.listen(0, host, () => console.log(`port ${server.address()?.port}`));
  process.stdin.on("end", () => server.close()).resume();
} else {
  let answered = 0;
  for await (const line of createInterface({ input: process.stdin })) {
    const request = JSON.parse(line) as Request;
    const [mode, measure] = request.kind === "latency" ? [ECHO, latency] : [SINK, rate];
    console.log(`result ${++answered} ${await measure(await open(host, Number(port), mode), request)}`);
  }
}
