import { z } from "zod";
import { ChatError, errorTable } from "../../errors.js";
import { limits } from "../../limits.js";
import { type Method, methods, type RpcError } from "../../protocol/api/methods.js";
import type { Message } from "../../protocol/model/message.js";
import { escapeControls, quoted } from "../../text/display.js";
import { nestsTooDeep } from "../../text/json.js";
import { nearest } from "../../text/nearest.js";
import { messageJson } from "./message-json.js";

/** It is undefined for a notification, which gets no answer. */
export type RequestId = string | number | null | undefined;

export type ParsedRequest =
  { id: RequestId; method: Method; params: unknown } | { id: RequestId; error: ChatError };

const maxIdLength = 1024;

function isId(id: unknown): id is RequestId {
  return (
    id === undefined ||
    id === null ||
    typeof id === "number" ||
    (typeof id === "string" && id.length <= maxIdLength)
  );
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

export function parseRequest(line: string): ParsedRequest {
  if (nestsTooDeep(line)) {
    return {
      id: null,
      error: new ChatError("too_large", `A request may be nested at most ${limits.jsonDepth} levels deep.`),
    };
  }
  let value: unknown;
  try {
    value = JSON.parse(line.charCodeAt(0) === 0xfeff ? line.slice(1) : line);
  } catch {
    return {
      id: null,
      error: new ChatError(
        "parse_error",
        "That line is not JSON. Send one JSON-RPC 2.0 request on each line.",
      ),
    };
  }
  const { jsonrpc, id, method, params } = (value ?? {}) as Record<string, unknown>;
  if (jsonrpc !== "2.0" || typeof method !== "string" || !isId(id)) {
    const form = '{"jsonrpc":"2.0","id":1,"method":"status"}';
    const error = new ChatError(
      "invalid_request",
      `A request is one object with "jsonrpc" and "method", such as ${form}.`,
    );
    return { id: (isId(id) ? id : null) ?? null, error };
  }
  if (!Object.hasOwn(methods, method)) {
    const hint = `Did you mean "${nearest(method, Object.keys(methods))}"?`;
    return { id, error: new ChatError("unknown_method", `There is no method ${quoted(method)}. ${hint}`) };
  }
  const name = method as Method;
  const parsed = (name === "send" ? sendParams : methods[name].params).safeParse(
    Array.isArray(params) && params.length === 0 ? {} : (params ?? {}),
  );
  return parsed.success
    ? { id, method: name, params: parsed.data }
    : { id, error: paramsError(name, parsed.error.issues) };
}

export function resultLine(id: RequestId, method: Method, result: unknown): string {
  const json = method === "send" ? messageJson(result as Message) : JSON.stringify(result);
  return `{"jsonrpc":"2.0","id":${Number.isInteger(id) ? id : JSON.stringify(id)},"result":${json}}\n`;
}

export function errorLine(id: RequestId, { code, message, data }: ChatError): string {
  const error: RpcError = { code: errorTable[code].rpc, message, data: { ...data, name: code } };
  return `${JSON.stringify({ jsonrpc: "2.0", id, error })}\n`;
}

export function messageLine(message: Message): string {
  return `{"jsonrpc":"2.0","method":"message","params":${messageJson(message)}}\n`;
}

export function notificationLine(method: string, params: unknown): string {
  return `{"jsonrpc":"2.0","method":"${method}","params":${JSON.stringify(params)}}\n`;
}
