import { codeOf } from "../errors.js";
import type { Params, Result } from "../protocol/api/methods.js";
import type { Client } from "./client.js";

/** Reads a page of history. A daemon of release 0.1.0 refuses `exact` and `fold`, so it is asked again without them. */
export async function readHistory(client: Client, params: Params<"history">): Promise<Result<"history">> {
  const { exact, fold, ...plain } = params;
  try {
    return await client.call("history", params);
  } catch (error) {
    if (!(exact || fold) || codeOf(error) !== "invalid") throw error;
    return client.call("history", plain);
  }
}
