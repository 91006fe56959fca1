import { z } from "zod";
import { ChatError, type ErrorCode, errorTable } from "../../errors.js";
import { limits } from "../../limits.js";
import { type Method, methods, type Result, type RpcError } from "../../protocol/api/methods.js";
import { lengthOf, rawBytes, type WithRawBytes, wantsRaw } from "../../protocol/api/raw-bytes.js";
import type { Message } from "../../protocol/model/message.js";
import { escapeControls, quoted } from "../../text/display.js";
import { hasTooManyValues, itemsOf, memberOf, nestsTooDeep } from "../../text/json.js";
import { nearest } from "../../text/nearest.js";
import { pageJson, sharedMessageJson } from "./message-json.js";
import { enclose, type Json } from "./shared-text.js";

/**
 * It is undefined for a notification, which gets no answer. A number that a double may not hold exactly is kept as
 * the client wrote it.
 */
export type RequestId = string | number | { digits: string } | null | undefined;

export interface Request {
  id: RequestId;
  method: Method;
  params: unknown;
}

export type ParsedRequest = (Request | { id: RequestId; method?: Method; error: ChatError }) & {
  /** How many raw bytes follow the line. They have to be read even if the request is refused. */
  bytes?: number;
};

const maxIdLength = 1024;
const invalidId = Symbol("invalidId");

function toId(id: unknown, json: string): RequestId | typeof invalidId {
  if (id === undefined || id === null || Number.isSafeInteger(id)) return id as RequestId;
  if (typeof id === "string") return id.length <= maxIdLength ? id : invalidId;
  const digits = typeof id === "number" ? memberOf(json, "id") : undefined;
  // The copy lets go of the request's line, which a slice of it would keep in memory.
  return digits && digits.length <= maxIdLength ? { digits: Buffer.from(digits).toString() } : invalidId;
}

function paramsError(method: Method, [issue]: z.core.$ZodIssue[]): ChatError {
  if (issue?.code === "unrecognized_keys" && issue.path.length === 0) {
    const key = issue.keys[0] ?? "";
    const known = nearest(key, Object.keys(methods[method].params.shape));
    return new ChatError(
      "invalid",
      `${method} has no parameter ${quoted(key)}.${known ? ` Did you mean "${known}"?` : ""}`,
    );
  }
  const where = issue?.path.length ? `The parameter ${issue.path.join(".")}` : "The params object";
  return new ChatError(
    "invalid",
    escapeControls(`${where} of ${method} is not valid. ${issue?.message}.`.slice(0, 300)),
  );
}

/** Nearly every request is a send, so zod compiles that schema into a plain function. */
const sendParams = z.compile(methods.send.params);

function refusal(code: ErrorCode, message: string): ParsedRequest {
  return { id: null, error: new ChatError(code, message) };
}

/** Returns the line's request, or the JSON of each request if it is a batch. */
export function parseLine(line: string): ParsedRequest | string[] {
  if (hasTooManyValues(line))
    return refusal("too_large", `A request line may hold at most ${limits.jsonValues} values.`);
  if (nestsTooDeep(line))
    return refusal("too_large", `A request may be nested at most ${limits.jsonDepth} levels deep.`);
  const json = line.charCodeAt(0) === 0xfeff ? line.slice(1) : line;
  let value: unknown;
  try {
    value = JSON.parse(json);
  } catch {
    return refusal("parse_error", "That line is not JSON. Send one JSON-RPC 2.0 request on each line.");
  }
  if (!Array.isArray(value)) return withRawMembers(parseRequest(json, value), value);
  if (value.length === 0) return refusal("invalid_request", "A batch must hold at least one request.");
  if (value.length <= limits.batchRequests) return itemsOf(json);
  return refusal("too_large", `A batch may hold at most ${limits.batchRequests} requests.`);
}

function withRawMembers(request: ParsedRequest, value: unknown): ParsedRequest {
  const { method, bytes, raw } = (value ?? {}) as Record<string, unknown>;
  if (raw === true && "params" in request) (request.params as WithRawBytes)[wantsRaw] = true;
  if (method !== "upload.write" || bytes === undefined) return request;
  if (!Number.isSafeInteger(bytes) || (bytes as number) < 0)
    return { id: request.id, error: new ChatError("invalid_request", '"bytes" must be a number of bytes.') };
  return { ...request, bytes: bytes as number };
}

/** `json` must be valid JSON within the limits. */
export function parseRequest(json: string, value: unknown = JSON.parse(json)): ParsedRequest {
  const { jsonrpc, id: givenId, method, params } = (value ?? {}) as Record<string, unknown>;
  const id = toId(givenId, json);
  if (jsonrpc !== "2.0" || typeof method !== "string" || id === invalidId) {
    const form = '{"jsonrpc":"2.0","id":1,"method":"status"}';
    const error = new ChatError(
      "invalid_request",
      `A request is one object with "jsonrpc" and "method", such as ${form}.`,
    );
    return { id: id === invalidId ? null : (id ?? null), error };
  }
  if (!Object.hasOwn(methods, method)) {
    const known = nearest(method, Object.keys(methods));
    const hint = known ? ` Did you mean "${known}"?` : "";
    return { id, error: new ChatError("unknown_method", `There is no method ${quoted(method)}.${hint}`) };
  }
  const name = method as Method;
  const parsed = (name === "send" ? sendParams : methods[name].params).safeParse(
    Array.isArray(params) && params.length === 0 ? {} : (params ?? {}),
  );
  return parsed.success
    ? { id, method: name, params: parsed.data }
    : { id, method: name, error: paramsError(name, parsed.error.issues) };
}

function idJson(id: RequestId): string | number {
  if (typeof id === "number") return id;
  return id && typeof id === "object" ? id.digits : JSON.stringify(id);
}

function valueJson(method: Method, result: unknown): Json {
  if (method === "send" || method === "message" || method === "react")
    return sharedMessageJson(result as Message);
  const isPage = method === "history" || method === "mentions";
  return isPage ? pageJson(result as Result<"history">) : JSON.stringify(result);
}

export function resultJson(id: RequestId, method: Method, result: unknown): Json {
  return enclose(`{"jsonrpc":"2.0","id":${idJson(id)},"result":`, valueJson(method, result), "}");
}

/** Returns the line and the bytes that follow it, if the result has raw bytes. */
export function rawAnswer(id: RequestId, result: unknown): Json | null {
  const pieces = (result as WithRawBytes)[rawBytes];
  if (!pieces) return null;
  const line = `{"jsonrpc":"2.0","id":${idJson(id)},"bytes":${lengthOf(pieces)},"result":${JSON.stringify(result)}}\n`;
  return [line, ...pieces];
}

export function toRpcError({ code, message, data }: ChatError): RpcError {
  return { code: errorTable[code].rpc, message, data: { ...data, name: code } };
}

export function errorJson(id: RequestId, error: ChatError): string {
  return `{"jsonrpc":"2.0","id":${idJson(id)},"error":${JSON.stringify(toRpcError(error))}}`;
}

export function errorLine(id: RequestId, error: ChatError): string {
  return `${errorJson(id, error)}\n`;
}

export function messageLine(message: Message): Json {
  return enclose('{"jsonrpc":"2.0","method":"message","params":', sharedMessageJson(message), "}\n");
}

export function notificationLine(method: string, params: unknown): string {
  return `{"jsonrpc":"2.0","method":"${method}","params":${JSON.stringify(params)}}\n`;
}
