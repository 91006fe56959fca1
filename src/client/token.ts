import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { ChatError } from "../errors.js";
import { limits } from "../limits.js";
import { hideTokens, quoted } from "../text/display.js";
import { fileError } from "../text/files.js";
import type { ConnectOptions } from "./client.js";

async function readTokenFile(path: string): Promise<string> {
  // The file may be a pipe, so its size cannot be checked first.
  const bytes = await buffer(createReadStream(path, { end: limits.tokenFileBytes })).catch((error) => {
    throw fileError("read", path, error);
  });
  if (bytes.length <= limits.tokenFileBytes) return legacyHookDecode(bytes);
  throw new ChatError("invalid", `The file ${quoted(path)} is too large to be a token file.`);
}

function trimToken(text: string, source: string): string {
  const token = text.trim();
  if (/^\S+$/.test(token) && !token.startsWith("{")) return token;
  const problem = token === "" ? "is empty" : "must hold one token and nothing else";
  throw new ChatError("invalid", `${source} ${problem}. \`rdma-chat token create\` prints a token.`);
}

/** Returns the token from the options, or else from the environment. */
export async function findToken({ token, tokenFile }: ConnectOptions): Promise<string> {
  if (token !== undefined) return trimToken(token, "The token");
  if (tokenFile === "") throw new ChatError("invalid", "The token file's path is empty.");
  if (tokenFile !== undefined && hideTokens(tokenFile) !== tokenFile)
    throw new ChatError(
      "invalid",
      "--token-file takes the path of a file. Put the token in one, or in RDMA_CHAT_TOKEN.",
    );
  if (tokenFile !== undefined)
    return trimToken(await readTokenFile(tokenFile), `The token file ${quoted(tokenFile)}`);
  if (process.env.RDMA_CHAT_TOKEN) return trimToken(process.env.RDMA_CHAT_TOKEN, "$RDMA_CHAT_TOKEN");
  throw new ChatError(
    "invalid",
    "A server needs a token. Give one with --token-file FILE or RDMA_CHAT_TOKEN.\nTo make one, run `rdma-chat token create` on a node that runs the daemon.",
  );
}
