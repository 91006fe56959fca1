import { type IncomingMessage, STATUS_CODES } from "node:http";
import type { Duplex } from "node:stream";
import { type WebSocket, WebSocketServer } from "ws";
import { limits } from "../../limits.js";
import { codes, HttpError } from "./errors.js";
import { Feed } from "./feed.js";
import type { Gate } from "./routes.js";

/** A subscriber has nothing to say. */
const maxPayload = 1024;
const closeCodes = { normal: 1000, failed: 1011 };

/** Answers on a connection that has no HTTP response to write to, and closes it. */
export function refuseOn(socket: Duplex, { status, headers, body }: HttpError): void {
  if (!socket.writable) return void socket.destroy();
  const lines = Object.entries({ ...headers, connection: "close" }).map(
    ([name, value]) => `${name}: ${value}\r\n`,
  );
  socket.end(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\n${lines.join("")}\r\n${body}`, () =>
    socket.destroy(),
  );
}

function closeWhenSilent(webSocket: WebSocket): void {
  const silence = setTimeout(() => webSocket.terminate(), limits.httpIdleMs);
  const pings = setInterval(() => webSocket.ping(), limits.httpIdleMs / 3);
  webSocket.on("pong", () => silence.refresh());
  webSocket.on("close", () => {
    clearTimeout(silence);
    clearInterval(pings);
  });
}

async function serve(webSocket: WebSocket, feed: Feed): Promise<void> {
  webSocket.on("error", () => webSocket.terminate());
  closeWhenSilent(webSocket);
  await feed
    .pipeTo((event) => new Promise((resolve) => webSocket.send(JSON.stringify(event), resolve)))
    .then(
      () => webSocket.close(closeCodes.normal),
      () => webSocket.close(closeCodes.failed),
    );
}

/** Returns the listener for an HTTP server's `upgrade` event. */
export function createUpgrader(gate: Gate) {
  const server = new WebSocketServer({ noServer: true, clientTracking: false, maxPayload });
  server.on("wsClientError", (error, socket) =>
    refuseOn(socket, new HttpError(codes.notWebSocket, `${error.message}.`)),
  );
  return async (request: IncomingMessage, socket: Duplex, head: Buffer): Promise<void> => {
    const closing = new AbortController();
    socket.on("error", () => socket.destroy()).once("close", () => closing.abort());
    try {
      const client = await gate.admit(request, closing.signal);
      const topics = /^\/([^/?]+)\/ws(\?|$)/.exec(request.url ?? "")?.[1];
      if (!topics) throw new HttpError(codes.notFound, "WebSockets are served at /TOPIC/ws.");
      const feed = await Feed.open(client, request, decodeURIComponent(topics), gate.baseUrlOf(request));
      server.handleUpgrade(request, socket, head, (webSocket) => void serve(webSocket, feed));
    } catch (error) {
      refuseOn(socket, gate.explain(error));
    }
  };
}
