import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { pipeline } from "node:stream/promises";
import express, { type Express, type NextFunction, type Request, type Response } from "express";
import type { Client } from "../../client/index.js";
import { codes, HttpError } from "./errors.js";
import type { NtfyEvent } from "./events.js";
import { Feed } from "./feed.js";
import { type Publishing, publishJson, publishToTopic } from "./publish.js";
import { targetOfTopic } from "./topics.js";

/** What requests need from the server, whether or not they become WebSockets. */
export interface Gate {
  /** Checks the request's token. The client is closed when the signal aborts. */
  admit(request: IncomingMessage, closed: AbortSignal): Promise<Client>;
  baseUrlOf(request: IncomingMessage): string;
  explain(error: unknown): HttpError;
}

interface Context extends Publishing {
  closed: AbortSignal;
}

type Format = [contentType: string, encode: (event: NtfyEvent) => string];

const formats: Record<string, Format> = {
  json: ["application/x-ndjson", (event) => `${JSON.stringify(event)}\n`],
  sse: [
    "text/event-stream",
    (event) =>
      `${event.event === "message" ? "" : `event: ${event.event}\n`}data: ${JSON.stringify(event)}\n\n`,
  ],
  raw: ["text/plain", ({ message = "" }) => `${message.replace(/[\r\n]/g, " ")}\n`],
};

const lingerMs = 5000;

const contextOf = (response: Response) => response.locals as unknown as Context;
const topicOf = (request: Request) => String(request.params.topic);
const answer = (response: Response, value: object) =>
  void response.type("json").send(`${JSON.stringify(value)}\n`);

async function stream(request: Request, response: Response, [contentType, encode]: Format): Promise<void> {
  const { client, baseUrl, closed } = contextOf(response);
  const feed = await Feed.open(client, request, topicOf(request), baseUrl);
  // The last header keeps nginx from holding events back.
  response.set({ "content-type": `${contentType}; charset=utf-8`, "x-accel-buffering": "no" }).flushHeaders();
  if (request.method !== "HEAD")
    await feed.pipeTo((event) =>
      response.write(encode(event)) ? undefined : once(response, "drain", { signal: closed }),
    );
  response.end();
}

/** The file is never shown by a browser, because whoever sent it chose its contents. */
async function download(request: Request, response: Response): Promise<void> {
  const { client } = contextOf(response);
  const id = String(request.params.id).replace(/\..*/s, "");
  const { file } = await client.call("message", { id });
  if (!file) throw new HttpError(codes.notFound, "That message has no file.");
  const chunks = client.download(id)[Symbol.asyncIterator]();
  // Fetching the file from another node may fail, and that error has to come before the headers.
  const first = await chunks.next();
  response.attachment(file.name).type("application/octet-stream").set("content-length", String(file.size));
  if (!first.done) response.write(first.value);
  await pipeline({ [Symbol.asyncIterator]: () => chunks }, response);
}

export function createRoutes(gate: Gate): Express {
  const app = express().disable("x-powered-by").disable("etag");
  const publish = async (request: Request, response: Response) =>
    answer(response, await publishToTopic(contextOf(response), topicOf(request)));

  app.use(async (request, response, next) => {
    const closing = new AbortController();
    response.once("close", () => closing.abort());
    response.set({ "cache-control": "no-store", "x-content-type-options": "nosniff" });
    const client = await gate.admit(request, closing.signal);
    const context: Context = { request, client, baseUrl: gate.baseUrlOf(request), closed: closing.signal };
    Object.assign(response.locals, context);
    next();
  });

  app.get("/v1/health", (_, response) => answer(response, { healthy: true }));
  for (const method of ["post", "put"] as const) {
    app[method]("/", async (_, response) => answer(response, await publishJson(contextOf(response))));
    app[method]("/:topic", publish);
  }
  for (const verb of ["publish", "send", "trigger"])
    app.all(`/:topic/${verb}`, (request, response, next) =>
      ["GET", "POST", "PUT"].includes(request.method) ? publish(request, response) : next(),
    );
  for (const [name, format] of Object.entries(formats))
    app.get(`/:topic/${name}`, (request, response) => stream(request, response, format));
  app.get("/:topic/ws", () => {
    throw new HttpError(codes.notWebSocket, "This path takes only WebSocket connections.");
  });
  app.get("/:topic/auth", async (request, response) => {
    for (const topic of topicOf(request).split(","))
      await contextOf(response).client.call("resolve", { to: targetOfTopic(topic) });
    answer(response, { success: true });
  });
  app.get("/file/:id", download);
  app.use(() => {
    throw new HttpError(codes.notFound, "There is no such page. Post to /TOPIC, or read /TOPIC/json.");
  });

  app.use((error: unknown, request: Request, response: Response, _next: NextFunction) => {
    if (response.headersSent || request.socket.destroyed) return void response.destroy();
    const { status, headers, body } = gate.explain(error);
    response.writeHead(status, headers).end(body);
    // A caller that is still sending gets a moment to read the answer, and cannot hold the connection for longer.
    if (!request.complete) cutOffSoon(request.resume());
  });
  return app;
}

function cutOffSoon(request: IncomingMessage): void {
  setTimeout(() => request.complete || request.socket.destroy(), lingerMs).unref();
}
