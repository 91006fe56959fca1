// Either end of stock `rping`. In one exchange the server READs the client's text and WRITEs it back.
import { type Connection, openConnection, type RemoteMemory } from "../../rdma/index.js";
import {
  acceptFirstClient,
  ProbeError,
  type ProbeOptions,
  type ProbeResult,
  Stopwatch,
  waitLimit,
} from "./probe.js";

export const RPING = { port: 7174, sizeBytes: 64, minBytes: 26, maxBytes: 65_535 };
const MESSAGE_BYTES = 16;
const GO_AHEAD = Buffer.alloc(MESSAGE_BYTES);
// Roomier than a message, so that another program's is reported and does not just break the connection.
const QUEUES = {
  maxMessageBytes: 1024,
  sendDepth: 4,
  receiveDepth: 4,
  initiatorDepth: 1,
  responderResources: 1,
};

interface Advertisement extends RemoteMemory {
  sizeBytes: number;
}

function encode({ address, rkey }: RemoteMemory, sizeBytes: number): Buffer {
  const message = Buffer.alloc(MESSAGE_BYTES);
  message.writeBigUInt64BE(address, 0);
  message.writeUInt32BE(rkey, 8);
  message.writeUInt32BE(sizeBytes, 12);
  return message;
}

const notRping = (what: string) =>
  new ProbeError("failed", `The other side is not rping: ${what}. Check the port.`);

/** Null once the other side has left. */
async function next(connection: Connection): Promise<Advertisement | null> {
  const message = await connection.receive();
  if (message === null) return null;
  if (message.length !== MESSAGE_BYTES) throw notRping(`it sent ${message.length} bytes where 16 belong`);
  return {
    address: message.readBigUInt64BE(0),
    rkey: message.readUInt32BE(8),
    sizeBytes: message.readUInt32BE(12),
  };
}

/** A failed SEND ends the connection, and the next `receive` reports that. */
function post(connection: Connection, message: Buffer): void {
  connection.send(message).catch(() => {});
}

async function ask(
  connection: Connection,
  watch: Stopwatch,
  { count, sizeBytes }: ProbeOptions,
): Promise<number> {
  const source = connection.register(sizeBytes, { remoteRead: true });
  const sink = connection.register(sizeBytes, { remoteWrite: true });
  const advice = sizeBytes > RPING.sizeBytes ? ` Stock rping needs the size too: \`-S ${sizeBytes}\`.` : "";
  while (watch.exchanges < count) {
    // The stock server writes back a C string, so the only NUL is the last byte.
    source.buffer.fill(`rdma-chat-${watch.exchanges} `).writeUInt8(0, sizeBytes - 1);
    sink.buffer.fill(0xff);
    watch.start();
    for (const region of [source, sink]) {
      post(connection, encode(region, sizeBytes));
      if (!(await next(connection)))
        throw new ProbeError(
          "failed",
          `The server left after ${watch.exchanges} of ${count} exchanges.${advice}`,
        );
    }
    watch.lap();
    if (!sink.buffer.equals(source.buffer))
      throw new ProbeError("failed", `In exchange ${watch.exchanges}, the data came back changed.`);
  }
  return sizeBytes;
}

async function serve(connection: Connection, watch: Stopwatch): Promise<number> {
  let source = await next(connection);
  if (!source) throw new ProbeError("failed", "The client left before its first exchange.");
  const { sizeBytes } = source;
  if (sizeBytes < 1 || sizeBytes > RPING.maxBytes) throw notRping(`it offered ${sizeBytes} bytes`);
  const text = connection.register(sizeBytes);
  watch.start();
  try {
    for (; source; source = await next(connection)) {
      await connection.read(text, source);
      post(connection, GO_AHEAD);
      const sink = await next(connection);
      if (!sink) break;
      await connection.write(text, sink);
      post(connection, GO_AHEAD);
      watch.lap();
    }
  } catch (error) {
    // A client without a count is stopped with Ctrl-C, at any point of an exchange.
    if (await Promise.race([connection.closed, error])) throw error;
  }
  if (watch.exchanges === 0) throw new ProbeError("failed", "The client left during its first exchange.");
  return sizeBytes;
}

export async function probeRping(options: ProbeOptions): Promise<ProbeResult> {
  const { host, timeoutMs } = options;
  const connection = await (host === null
    ? acceptFirstClient({ ...options, ...QUEUES, signal: waitLimit(options) })
    : openConnection({ ...options, ...QUEUES, host }));
  const { remoteAddress: peer, device } = connection.route;
  const watch = new Stopwatch(timeoutMs, () => connection.destroy());
  try {
    const sizeBytes = await (host === null ? serve(connection, watch) : ask(connection, watch, options));
    if (!watch.expired) return { peer, device, ...watch.measurement(sizeBytes) };
  } catch (error) {
    if (!watch.expired) throw error;
  } finally {
    watch.stop();
    connection.destroy();
  }
  throw new ProbeError(
    "timeout",
    `${peer} fell silent after ${watch.exchanges} exchanges. Check that it runs rping, and that the MTUs are equal.`,
  );
}
