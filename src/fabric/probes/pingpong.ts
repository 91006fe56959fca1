// Either end of stock `ibv_rc_pingpong`: addresses swapped over TCP, then SENDs to and fro.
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
import { ProbeError, type ProbeOptions, type ProbeResult, Stopwatch, waitLimit } from "./probe.js";

export const PINGPONG = { port: 18_515, count: 1000, sizeBytes: 4096, maxBytes: 16 * 2 ** 20, mtu: 1024 };
const DONE = Buffer.from("done\0");

/** How a queue pair fails when the two sides' settings differ, which the exchange of addresses does not tell. */
const MISMATCHES = ["EMSGSIZE", "EREMOTEACCESS", "ETIMEDOUT", "ECONNRESET", "EIO"];

const NEEDS_GID = "On RoCE, ibv_rc_pingpong needs a GID index (`-g N`), which `ibv_devinfo -v` lists.";

const mustMatch = ({ count, sizeBytes, mtu }: PingpongOptions) =>
  `Check the cable, and that both sides have \`-n ${count} -s ${sizeBytes} -m ${mtu}\` and GIDs of one kind (\`-g\`).`;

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
        `There is no TCP connection to ${host} port ${port} (${code}). Check the name, and start \`ibv_rc_pingpong\` there first.`,
      );
    }
  }
  const server = createServer().listen({ port, host: localAddress }, options.onListening);
  try {
    const [socket] = await once(server, "connection", { signal: waitLimit(options) });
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

async function read(channel: Socket, size: number): Promise<Buffer> {
  let message = Buffer.alloc(0);
  try {
    for await (const chunk of channel.iterator({ destroyOnReturn: false })) {
      message = Buffer.concat([message, chunk]);
      if (message.length >= size) return message;
    }
  } catch {
    // A reset says no more than an end does.
  }
  throw new ProbeError("failed", `The other side hung up while addresses were swapped. ${NEEDS_GID}`);
}

async function readAddress(channel: Socket): Promise<QueuePairAddress> {
  const address = decodeAddress(await read(channel, ADDRESS_BYTES));
  if (address) return address;
  throw new ProbeError(
    "failed",
    "The other side is not ibv_rc_pingpong: it sent no queue pair address. Check the port.",
  );
}

async function rally(
  pair: ManualQueuePair,
  watch: Stopwatch,
  { host, count, sizeBytes }: PingpongOptions,
): Promise<void> {
  const ball = Buffer.alloc(sizeBytes, "rdma-chat ");
  let sent = Promise.resolve();
  // A failed SEND ends the queue pair, and the next `receive` reports that.
  const send = () => {
    sent = pair.send(ball);
    sent.catch(() => {});
  };
  if (host !== null) watch.start();
  while (watch.exchanges < count) {
    if (host !== null) send();
    if ((await pair.receive()) === null) return;
    watch.lap();
    if (host === null) send();
  }
  await sent;
}

export async function probePingpong(options: PingpongOptions): Promise<ProbeResult> {
  const { host, count, sizeBytes, mtu, tos, timeoutMs } = options;
  const devices = listDevices();
  const open = (choice: PortChoice) =>
    createQueuePair({ ...choice, maxMessageBytes: sizeBytes, sendDepth: 2, receiveDepth: 2 });
  // A wrong device or too little memlock is better heard of now than when the other side has come.
  open(chooseGid(devices, options, options.localAddress ?? "")).destroy();

  const channel = await openChannel(options);
  const peer = addressOfGid(channel.remoteAddress ?? "");
  let pair: ManualQueuePair | undefined;
  const end = () => {
    channel.destroy();
    pair?.destroy();
  };
  const watch = new Stopwatch(timeoutMs, end);
  try {
    const first = host === null ? await readAddress(channel) : undefined;
    pair = open(chooseGid(devices, options, channel.localAddress ?? "", first?.gid));
    if (first && !first.gid && !first.lid)
      throw new ProbeError("failed", `${peer} gave no address. ${NEEDS_GID}`);
    if (first) pair.connect(first, { mtu, tos });
    channel.write(encodeAddress(pair.local));
    if (first) await read(channel, DONE.length);
    else {
      pair.connect(await readAddress(channel), { mtu, tos });
      channel.write(DONE);
    }
    await rally(pair, watch, options);
    if (!watch.expired) return { peer, device: pair.device, ...watch.measurement(sizeBytes) };
  } catch (error) {
    if (!watch.expired) {
      if (!(error instanceof RdmaError) || !MISMATCHES.includes(error.code)) throw error;
      throw new ProbeError(
        "failed",
        `The exchange with ${peer} broke after ${watch.exchanges} of ${count}. ${mustMatch(options)}`,
      );
    }
  } finally {
    watch.stop();
    end();
  }
  throw new ProbeError(
    "timeout",
    `${peer} fell silent after ${watch.exchanges} of ${count} exchanges. ${mustMatch(options)}`,
  );
}
