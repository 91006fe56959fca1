import { createServer as createPlainServer, IncomingMessage, type Server } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { ConnectOptions } from "../../client/index.js";
import { codeOf, messageOf } from "../../errors.js";
import { limits } from "../../limits.js";
import { formatHostPort } from "../../text/host-port.js";
import { formatBytes, formatDuration } from "../../text/units.js";
import { codes, HttpError, toHttpError } from "./errors.js";
import { logIn } from "./login.js";
import { createRoutes, type Gate } from "./routes.js";
import { createUpgrader, refuseOn } from "./websocket.js";

export interface HttpSettings {
  daemon: ConnectOptions;
  tls: { cert: Buffer; key: Buffer } | null;
  /** What the links to attachments start with. The default comes from each request's Host header. */
  baseUrl: string | undefined;
  log(text: string): void;
}

/** Connections beyond the limit are told so. Beyond this many more, they are closed at once. */
const spareConnections = 128;

/** Java's client and `curl --http2` offer an upgrade to HTTP/2. Node would treat that as a WebSocket, and not read the body. */
class Request extends IncomingMessage {
  #offersUpgrade = false;

  get upgrade(): boolean {
    return this.#offersUpgrade && this.headers.upgrade?.toLowerCase() === "websocket";
  }

  set upgrade(offered: boolean) {
    if (#offersUpgrade in this) this.#offersUpgrade = offered;
  }
}

function refusalOf(error: Error): HttpError {
  if (codeOf(error) === "HPE_HEADER_OVERFLOW")
    return new HttpError(
      codes.headersTooLarge,
      `The URL and headers may have at most ${formatBytes(limits.httpHeaderBytes)}.`,
    );
  if (codeOf(error) !== "ERR_HTTP_REQUEST_TIMEOUT")
    return new HttpError(codes.badRequest, "The request is not valid HTTP.");
  const [headers, whole] = [limits.httpHeadersMs, limits.httpRequestMs].map(formatDuration);
  return new HttpError(
    codes.timeout,
    `The headers must arrive within ${headers}, and the whole request within ${whole}.`,
  );
}

function createGate({ daemon, tls, baseUrl, log }: HttpSettings, connections: () => number): Gate {
  return {
    async admit(request, closed) {
      if (connections() > limits.httpConnections)
        throw new HttpError(
          codes.tooMany,
          `The server has ${limits.httpConnections} connections, which is the limit.`,
        );
      const client = await logIn(request, daemon);
      if (closed.aborted) client.close();
      else closed.addEventListener("abort", () => client.close());
      return client;
    },

    baseUrlOf({ headers: { host = "" }, socket: { localAddress = "", localPort = 0 } }) {
      const named = /^[\w.:[\]-]+$/.test(host)
        ? host
        : formatHostPort({ host: localAddress, port: localPort });
      return baseUrl ?? `${tls ? "https" : "http"}://${named}`;
    },

    explain(error) {
      const known = toHttpError(error);
      if (!known) log(`A request failed: ${messageOf(error)}`);
      return (
        known ?? new HttpError(codes.internal, "The server hit an unexpected error. Its log has the details.")
      );
    },
  };
}

/** Creates a server for ntfy's protocol. It keeps nothing: each request is a client of the daemon, with the request's token. */
export function createHttpServer(settings: HttpSettings): Server {
  const options = {
    IncomingMessage: Request,
    maxHeaderSize: limits.httpHeaderBytes,
    headersTimeout: limits.httpHeadersMs,
    requestTimeout: limits.httpRequestMs,
    connectionsCheckingInterval: 1000,
  };
  let connections = 0;
  const gate = createGate(settings, () => connections);
  const routes = createRoutes(gate);
  const server = settings.tls
    ? createTlsServer({ ...options, ...settings.tls, handshakeTimeout: limits.httpHeadersMs }, routes)
    : createPlainServer(options, routes);
  server.maxConnections = limits.httpConnections + spareConnections;
  server.timeout = limits.httpIdleMs;
  server.on("connection", (socket) => {
    connections++;
    socket.once("close", () => connections--);
  });
  server.on("upgrade", createUpgrader(gate));
  server.on("clientError", (error, socket) => refuseOn(socket, refusalOf(error)));
  return server;
}
