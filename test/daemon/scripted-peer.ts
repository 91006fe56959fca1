import { once } from "node:events";
import { connect } from "node:net";
import { FrameReader } from "../../src/protocol/wire/codec.js";
import { cleanUp, type TestNode, until } from "../support/cluster.js";

/** Speaks the wire protocol by hand, as docs/protocol.md gives it, to a daemon run with --insecure. */
export async function scriptedPeer(node: TestNode, hello = {}) {
  const socket = connect(node.port, "127.0.0.1");
  cleanUp(() => socket.destroy());
  socket.on("error", () => {}).write("RDMACHTI");
  const [first] = await once(socket, "data");
  const frames = [];
  const peer = {
    socket,
    frames,
    send(frame) {
      const json = Buffer.from(typeof frame === "string" ? frame : JSON.stringify(frame));
      const header = Buffer.alloc(8);
      header.writeUInt32BE(json.length);
      return socket.write(Buffer.concat([header, json]));
    },
    frame: (type, wanted = (_frame) => true) =>
      until(() => frames.find((frame) => frame.t === type && wanted(frame)), `a ${type} frame`),
  };
  const reader = new FrameReader();
  const take = (chunk) => reader.push(chunk, (frame) => frames.push(frame));
  // The hello may come in one piece with the preamble.
  take(first.subarray(8));
  socket.on("data", take);
  const identity = {
    node: "other",
    start: "s00000000000",
    release: "9.0.0",
    serial: 1,
    time: Date.now(),
    rdma: [],
  };
  peer.send({ t: "hello", oldest: 1, newest: 1, ...identity, ...hello });
  peer.send({ t: "heads", logs: [], known: [], all: true });
  return peer;
}
