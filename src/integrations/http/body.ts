import type { IncomingMessage } from "node:http";
import { z } from "zod";
import { limits } from "../../limits.js";
import { formatBytes } from "../../text/units.js";
import { codes, HttpError } from "./errors.js";

export interface BodyStart {
  start: Buffer;
  /** Whether `start` is the whole body. It is false if the body is longer than was asked for. */
  isWhole: boolean;
  /** Yields the whole body, from its first byte. */
  all(): AsyncIterable<Buffer>;
}

/** The request stays open if its reader gives up, so that the caller still gets an error. */
const chunksOf = (request: IncomingMessage): AsyncIterable<Buffer> =>
  request.iterator({ destroyOnReturn: false });

export async function readStart(request: IncomingMessage, maxBytes: number): Promise<BodyStart> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of chunksOf(request)) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > maxBytes) break;
  }
  const [start, isWhole] = [Buffer.concat(chunks), size <= maxBytes];
  return {
    start,
    isWhole,
    async *all() {
      yield start;
      if (!isWhole) yield* chunksOf(request);
    },
  };
}

/** `what` names the body in an error, as in "an ntfy message". */
export async function readJson<T>(request: IncomingMessage, schema: z.ZodType<T>, what: string): Promise<T> {
  const tooLarge = new HttpError(
    codes.jsonTooLarge,
    `A JSON body may have at most ${formatBytes(limits.httpJsonBytes)}.`,
  );
  if (Number(request.headers["content-length"]) > limits.httpJsonBytes) throw tooLarge;
  const { start, isWhole } = await readStart(request, limits.httpJsonBytes);
  if (!isWhole) throw tooLarge;
  try {
    return schema.parse(JSON.parse(new TextDecoder().decode(start)));
  } catch (error) {
    const issue = error instanceof z.ZodError ? error.issues[0] : undefined;
    const problem = issue ? `${issue.path.join(".") || "The body"}: ${issue.message}` : "It is not JSON";
    throw new HttpError(codes.json, `The body is not ${what}. ${problem}.`);
  }
}
