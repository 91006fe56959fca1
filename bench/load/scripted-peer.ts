import { once } from "node:events";
import { createConnection, type Socket } from "node:net";
import type { LogInfo } from "../../src/protocol/model/entry.js";
import { encodeFrame, FrameReader } from "../../src/protocol/wire/codec.js";
import type { Frame } from "../../src/protocol/wire/frames.js";
import type { HostPort } from "../../src/text/host-port.js";
import { payload } from "../traffic/payload.js";

const preamble = "RDMACHTI";
const logsPerFrame = 1000;

/**
 * Links to a daemon that runs with --insecure, and relays one log of one message for each origin in the list. It
 * stands in for daemons that have each run once, because thousands of real ones would take an hour.
 */
export async function relayLogs({ host, port }: HostPort, origins: readonly string[]): Promise<Socket> {
  const time = Date.now();
  const logs = origins.map((origin, at) => {
    return { id: at.toString(36).padStart(12, "0"), origin, dest: null, born: time * 1000 + at };
  });
  const byOrigin = new Map<string, LogInfo[]>(origins.map((origin) => [origin, []]));
  for (const log of logs) byOrigin.get(log.origin)?.push(log);

  const socket = createConnection(port, host);
  const send = (frame: Frame) => socket.write(encodeFrame(frame));
  const answer = (frame: Frame) => {
    if (frame.t === "ping") send({ t: "pong", id: frame.id });
    if (frame.t !== "want" || frame.dest !== null) return;
    for (const [step, { id, born }] of (byOrigin.get(frame.origin) ?? []).entries()) {
      const fields = {
        kind: 0,
        user: "job",
        to: "#jobs",
        level: "info",
        ref: null,
        extra: null,
        erased: false,
      };
      const entry = { ...fields, stamp: born, time, text: payload(step, false) };
      send({ t: "entries", token: frame.token, log: id, born, seq: 1, mark: 0, entries: [entry] });
    }
  };
  socket.write(preamble);
  const [first] = (await once(socket, "data")) as [Buffer];
  const reader = new FrameReader();
  reader.push(first.subarray(preamble.length), answer);
  socket.on("data", (chunk: Buffer) => reader.push(chunk, answer));

  const identity = { node: "relay", start: "s00000000000", release: "0.1.0", serial: 1 };
  send({ t: "hello", oldest: 1, newest: 1, ...identity, time, rdma: [] });
  for (let at = 0; at < logs.length; at += logsPerFrame) {
    const some = logs.slice(at, at + logsPerFrame).map((log) => ({ ...log, head: 1, floor: 0 }));
    send({ t: "heads", logs: some, known: [], all: at + logsPerFrame >= logs.length });
  }
  const beat = () => send({ t: "beat", at: performance.now(), time: Date.now(), echo: null, rttUs: null });
  const timer = setInterval(beat, 1000);
  return socket.on("close", () => clearInterval(timer));
}
