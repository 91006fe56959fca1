// Plays either end of rdma-core's `ibv_rc_pingpong`. The ends exchange addresses over TCP, and then take
// turns to SEND.
import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import {
  createQueuePair,
  listDevices,
  type ManualQueuePair,
  type PortChoice,
  type QueuePairAddress,
  RdmaError,
} from "../../rdma/index.js";
import { addressOfGid } from "../inventory/gid.js";
import { ADDRESS_BYTES, chooseGid, decodeAddress, encodeAddress } from "./pingpong-address.js";
import { clientWaitSignal, ExchangeTimer, ProbeError, type ProbeOptions, type ProbeResult } from "./probe.js";

export const PINGPONG = { port: 18_515, count: 1000, sizeBytes: 4096, maxBytes: 16 * 2 ** 20, mtu: 1024 };
const DONE = Buffer.from("done\0");

/**
 * The errors that a queue pair gives when the two sides' settings differ. The address exchange cannot detect
 * that.
 */
const MISMATCH_CODES = ["EMSGSIZE", "EREMOTEACCESS", "ETIMEDOUT", "ECONNRESET", "EIO"];

const NEEDS_GID = "On RoCE, ibv_rc_pingpong needs a GID index (`-g N`), which `ibv_devinfo -v` lists.";

const mismatchRemedy = ({ count, sizeBytes, mtu }: PingpongOptions) =>
  `Check the cable, and that both sides have \`-n ${count} -s ${sizeBytes} -m ${mtu}\` and GIDs of the same kind (\`-g\`).`;

export interface PingpongOptions extends ProbeOptions, PortChoice {
  mtu: number;
}

async function openChannel(options: PingpongOptions): Promise<Socket> {
  const { host, port, localAddress, timeoutMs } = options;
  if (host !== null) {
    const socket = connect({ host, port, localAddress }).on("error", () => {});
    try {
      await once(socket, "connect", { signal: AbortSignal.timeout(timeoutMs) });
      return socket;
    } catch (error) {
      socket.destroy();
      const { code = "" } = error as NodeJS.ErrnoException;
      if (code === "ABORT_ERR")
        throw new ProbeError(
          "timeout",
          `${host} did not answer on TCP port ${port}. Check the address and any firewall.`,
        );
      throw new ProbeError(
        "failed",
        `Cannot connect over TCP to ${host} port ${port} (${code}). Check the name, and start \`ibv_rc_pingpong\` there first.`,
      );
    }
  }
  const server = createServer().listen({ port, host: localAddress }, options.onListening);
  try {
    const [socket] = await once(server, "connection", { signal: clientWaitSignal(options) });
    return (socket as Socket).on("error", () => {});
  } catch (error) {
    const { code, syscall } = error as NodeJS.ErrnoException;
    if (!syscall) throw error;
    throw new ProbeError(
      "failed",
      `Cannot listen on TCP port ${port} (${code}). Choose another with --port, on both sides.`,
    );
  } finally {
    server.close();
  }
}

async function readBytes(channel: Socket, size: number): Promise<Buffer> {
  let message = Buffer.alloc(0);
  try {
    for await (const chunk of channel.iterator({ destroyOnReturn: false })) {
      message = Buffer.concat([message, chunk]);
      if (message.length >= size) return message;
    }
  } catch {
    // A reset is reported in the same way as an early end.
  }
  throw new ProbeError(
    "failed",
    `The other side disconnected during the exchange of addresses. ${NEEDS_GID}`,
  );
}

async function readAddress(channel: Socket): Promise<QueuePairAddress> {
  const address = decodeAddress(await readBytes(channel, ADDRESS_BYTES));
  if (address) return address;
  throw new ProbeError(
    "failed",
    "The other side is not ibv_rc_pingpong: it sent no queue pair address. Check the port.",
  );
}

async function runExchanges(
  pair: ManualQueuePair,
  timer: ExchangeTimer,
  { host, count, sizeBytes }: PingpongOptions,
): Promise<void> {
  const payload = Buffer.alloc(sizeBytes, "rdma-chat ");
  let sent = Promise.resolve();
  // A failed SEND ends the queue pair, and the next `receive` reports that.
  const send = () => {
    sent = pair.send(payload);
    sent.catch(() => {});
  };
  if (host !== null) timer.start();
  while (timer.exchanges < count) {
    if (host !== null) send();
    if ((await pair.receive()) === null) return;
    timer.lap();
    if (host === null) send();
  }
  await sent;
}

export async function probePingpong(options: PingpongOptions): Promise<ProbeResult> {
  const { host, count, sizeBytes, mtu, tos, timeoutMs } = options;
  const devices = listDevices();
  const open = (choice: PortChoice) =>
    createQueuePair({ ...choice, maxMessageBytes: sizeBytes, sendDepth: 2, receiveDepth: 2 });
  // A trial queue pair reveals a wrong device or a low memlock limit now, before we wait for the other side.
  open(chooseGid(devices, options, options.localAddress ?? "")).destroy();

  const channel = await openChannel(options);
  const peer = addressOfGid(channel.remoteAddress ?? "");
  let pair: ManualQueuePair | undefined;
  const end = () => {
    channel.destroy();
    pair?.destroy();
  };
  const timer = new ExchangeTimer(timeoutMs, end);
  try {
    const clientAddress = host === null ? await readAddress(channel) : undefined;
    pair = open(chooseGid(devices, options, channel.localAddress ?? "", clientAddress?.gid));
    if (clientAddress && !clientAddress.gid && !clientAddress.lid)
      throw new ProbeError("failed", `${peer} gave no address. ${NEEDS_GID}`);
    if (clientAddress) pair.connect(clientAddress, { mtu, tos });
    channel.write(encodeAddress(pair.local));
    if (clientAddress) await readBytes(channel, DONE.length);
    else {
      pair.connect(await readAddress(channel), { mtu, tos });
      channel.write(DONE);
    }
    await runExchanges(pair, timer, options);
    if (!timer.expired) return { peer, device: pair.device, ...timer.measurement(sizeBytes) };
  } catch (error) {
    if (!timer.expired) {
      if (!(error instanceof RdmaError) || !MISMATCH_CODES.includes(error.code)) throw error;
      throw new ProbeError(
        "failed",
        `The exchange with ${peer} failed after ${timer.exchanges} of ${count} round trips. ${mismatchRemedy(options)}`,
      );
    }
  } finally {
    timer.stop();
    end();
  }
  throw new ProbeError(
    "timeout",
    `${peer} stopped answering after ${timer.exchanges} of ${count} exchanges. ${mismatchRemedy(options)}`,
  );
}
