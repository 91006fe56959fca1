// The part of `doctor` that sends: a connection, then a small and a full-size message.
import { once } from "node:events";
import { isIP } from "node:net";
import { connect, RdmaError, resolveRoute } from "../../rdma/index.js";
import { counterDeltas, sampleCounters } from "../inventory/counters.js";
import { portName, readPorts } from "../inventory/ports.js";
import { localMachine } from "../inventory/sysfs.js";
import { CHECK_GREETING, createCheckServer, FILLER_BYTES, isGreeting, readReply } from "./check-protocol.js";
import { diagnose, mtuRemedy } from "./diagnosis.js";
import { type Finding, faulty, fine } from "./finding.js";
import type { Fault } from "./port-faults.js";

export interface PathOptions {
  host: string;
  port: number;
  localAddress?: string;
  tos?: number;
  /** For each step. */
  timeoutMs: number;
}

const since = (startMs: number) => `${(performance.now() - startMs).toFixed(1)} ms`;

function wrongReply(peer: string, reply: Buffer | "ended" | "silent"): Fault {
  if (reply === "silent") {
    return {
      code: "no-reply",
      cause: `The adapter of ${peer} took the message, but no program replied: the daemon is stuck, or it is not rdma-chat.`,
      remedy:
        "On that node, run `rdma-chat status`; `rdma resource show cm_id` names the program on the port.",
    };
  }
  return {
    code: "not-rdma-chat",
    cause: `Something that is not rdma-chat is on ${peer}: it ${reply === "ended" ? "hung up" : "gave a wrong reply"}.`,
    remedy: "Check the port. On that node, `rdma resource show cm_id` names the program.",
  };
}

/** Connects and exchanges both messages. It stops after the first failure. */
async function* exchange(options: PathOptions, netdev: string | undefined): AsyncGenerator<Finding> {
  const { host, port, timeoutMs } = options;
  const peer = `${host} port ${port}`;
  let step: Finding["check"] = "connect";
  const socket = connect(options).on("error", () => {});
  const mtuFault = {
    code: "mtu",
    cause:
      "Small messages arrive and full-size ones do not: the MTUs differ along the path, or it loses many packets.",
    remedy: mtuRemedy(netdev, localMachine),
  };
  try {
    let startMs = performance.now();
    await once(socket, "connect");
    yield fine(step, `Connected to ${peer} in ${since(startMs)}.`);

    step = "small";
    startMs = performance.now();
    socket.write(CHECK_GREETING);
    const reply = await readReply(socket, CHECK_GREETING.length, timeoutMs);
    if (!isGreeting(reply)) return yield faulty(step, wrongReply(peer, reply));
    yield fine(step, `${CHECK_GREETING.length} bytes went there and back in ${since(startMs)}.`);

    step = "full";
    startMs = performance.now();
    socket.write(Buffer.alloc(FILLER_BYTES));
    // When only the way back drops packets, it is the other side that gives up, and this side sees an end.
    if (typeof (await readReply(socket, FILLER_BYTES, timeoutMs)) === "string")
      return yield faulty(step, mtuFault);
    yield fine(step, `${FILLER_BYTES / 1024} KiB went there and back in ${since(startMs)}.`);
  } catch (error) {
    const dropped = step === "full" && error instanceof RdmaError && error.code !== "EDEVICEREMOVED";
    yield faulty(step, dropped ? mtuFault : diagnose(error, host));
  } finally {
    socket.destroy();
  }
}

export async function* checkHost(options: PathOptions): AsyncGenerator<Finding> {
  const { host } = options;
  const route = await resolveRoute(options).catch((error: unknown) => diagnose(error, host));
  if ("cause" in route) return yield faulty("route", route);
  const only = ({ device, port }: { device: string; port: number }) =>
    device === route.device && port === route.devicePort;
  const netdev = Object.entries(localMachine.interfaces()).find(([, all]) =>
    all?.some(({ address }) => address === route.localAddress),
  )?.[0];
  const named = isIP(host) ? host : `${host} (${route.remoteAddress})`;
  const through = portName({ device: route.device, port: route.devicePort });
  yield fine("route", `${named} is reached through ${through}, from ${route.localAddress}.`);

  const [before] = await sampleCounters({ filter: only });
  for await (const finding of exchange(options, netdev ?? readPorts().find(only)?.netdevs[0])) {
    yield finding;
    if (finding.status === "fail") return;
  }
  const [after] = await sampleCounters({ filter: only });
  const risen =
    before && after
      ? counterDeltas(before, after).counters.filter(({ trouble, value }) => trouble && value)
      : [];
  if (risen.length === 0) return;
  const cause = `Meanwhile, for all programs together, ${through} counted: ${risen.map(({ label, value }) => `${label} ${value}`).join(", ")}.`;
  yield faulty(
    "loss",
    { code: "loss", cause, remedy: "`rdma-chat counters --watch` shows whether it goes on." },
    "warn",
  );
}

/** A real connection to a local address, from itself or another one, which needs no other node. */
export async function checkSelf(address: string, timeoutMs: number, from = address): Promise<Finding> {
  const server = createCheckServer();
  try {
    await once(server.listen(0, address), "listening");
    const port = server.address()?.port ?? 0;
    for await (const finding of exchange({ host: address, localAddress: from, port, timeoutMs }, undefined))
      if (finding.status === "fail") return { ...finding, check: "self" };
    return fine(
      "self",
      `A connection from ${from} to ${from === address ? "itself" : address} carried a small and a full-size message.`,
    );
  } catch (error) {
    return faulty("self", diagnose(error, null));
  } finally {
    server.close();
  }
}
