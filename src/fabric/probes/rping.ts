// Plays either end of rdma-core's `rping`. In one exchange, the server READs the client's text and WRITEs it
// back.
import { type Connection, openConnection, type RemoteMemory } from "../../rdma/index.js";
import {
  acceptFirstClient,
  clientWaitSignal,
  ExchangeTimer,
  ProbeError,
  type ProbeOptions,
  type ProbeResult,
} from "./probe.js";

export const RPING = { port: 7174, sizeBytes: 64, minBytes: 26, maxBytes: 65_535 };
const MESSAGE_BYTES = 16;
const GO_AHEAD = Buffer.alloc(MESSAGE_BYTES);
// The buffers are larger than rping needs, so that another program's message is reported instead of breaking
// the connection.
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

const notRpingError = (what: string) =>
  new ProbeError("failed", `The other side is not rping: ${what}. Check the port.`);

/** Returns null once the other side has left. */
async function receiveAdvertisement(connection: Connection): Promise<Advertisement | null> {
  const message = await connection.receive();
  if (message === null) return null;
  if (message.length !== MESSAGE_BYTES)
    throw notRpingError(`it sent ${message.length} bytes instead of ${MESSAGE_BYTES}`);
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

async function runClient(
  connection: Connection,
  timer: ExchangeTimer,
  { count, sizeBytes }: ProbeOptions,
): Promise<number> {
  const source = connection.register(sizeBytes, { remoteRead: true });
  const sink = connection.register(sizeBytes, { remoteWrite: true });
  const advice =
    sizeBytes > RPING.sizeBytes
      ? ` If the server is rdma-core's rping, start it with \`-S ${sizeBytes}\`.`
      : "";
  while (timer.exchanges < count) {
    // rdma-core's server writes back a C string, so the only NUL must be the last byte.
    source.buffer.fill(`rdma-chat-${timer.exchanges} `).writeUInt8(0, sizeBytes - 1);
    sink.buffer.fill(0xff);
    timer.start();
    for (const region of [source, sink]) {
      post(connection, encode(region, sizeBytes));
      if (!(await receiveAdvertisement(connection)))
        throw new ProbeError(
          "failed",
          `The server left after ${timer.exchanges} of ${count} exchanges.${advice}`,
        );
    }
    timer.lap();
    if (!sink.buffer.equals(source.buffer))
      throw new ProbeError("failed", `In exchange ${timer.exchanges}, the data came back changed.`);
  }
  return sizeBytes;
}

async function runServer(connection: Connection, timer: ExchangeTimer): Promise<number> {
  let source = await receiveAdvertisement(connection);
  if (!source) throw new ProbeError("failed", "The client left before its first exchange.");
  const { sizeBytes } = source;
  if (sizeBytes < 1 || sizeBytes > RPING.maxBytes) throw notRpingError(`it offered ${sizeBytes} bytes`);
  const text = connection.register(sizeBytes);
  timer.start();
  try {
    for (; source; source = await receiveAdvertisement(connection)) {
      await connection.read(text, source);
      post(connection, GO_AHEAD);
      const sink = await receiveAdvertisement(connection);
      if (!sink) break;
      await connection.write(text, sink);
      post(connection, GO_AHEAD);
      timer.lap();
    }
  } catch (error) {
    // A client without a count is stopped with Ctrl-C, at any point of an exchange.
    if (await Promise.race([connection.closed, error])) throw error;
  }
  if (timer.exchanges === 0) throw new ProbeError("failed", "The client left during its first exchange.");
  return sizeBytes;
}

export async function probeRping(options: ProbeOptions): Promise<ProbeResult> {
  const { host, timeoutMs } = options;
  const connection = await (host === null
    ? acceptFirstClient({ ...options, ...QUEUES, signal: clientWaitSignal(options) })
    : openConnection({ ...options, ...QUEUES, host }));
  const { remoteAddress: peer, device } = connection.route;
  const timer = new ExchangeTimer(timeoutMs, () => connection.destroy());
  try {
    const sizeBytes = await (host === null
      ? runServer(connection, timer)
      : runClient(connection, timer, options));
    if (!timer.expired) return { peer, device, ...timer.measurement(sizeBytes) };
  } catch (error) {
    if (!timer.expired) throw error;
  } finally {
    timer.stop();
    connection.destroy();
  }
  throw new ProbeError(
    "timeout",
    `${peer} stopped answering after ${timer.exchanges} exchanges. Check that it runs rping, and that the MTUs are equal.`,
  );
}
