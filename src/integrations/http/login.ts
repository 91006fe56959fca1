import type { IncomingMessage } from "node:http";
import { serversToTry } from "../../client/dial.js";
import { type Client, type ConnectOptions, connect } from "../../client/index.js";
import { ChatError } from "../../errors.js";
import { idOfToken } from "../../protocol/model/token.js";
import { codes, HttpError } from "./errors.js";
import { Parameters } from "./parameters.js";

const fromBase64 = (text: string) => Buffer.from(text, "base64").toString();

/** A browser cannot give a WebSocket a header, so ntfy also takes the header's value in the query, as base64. */
function tokenOf(request: IncomingMessage): string {
  const header = request.headers.authorization ?? fromBase64(new Parameters(request).query.get("auth") ?? "");
  const [, scheme = "", value = ""] = /^(bearer|basic) +(\S+)\s*$/i.exec(header) ?? [];
  const token =
    scheme.toLowerCase() === "basic"
      ? fromBase64(value)
          .replace(/^[^:]*:/, "")
          .trim()
      : value;
  if (idOfToken(token) !== null) return token;
  throw new HttpError(
    codes.unauthorized,
    `${token ? "That is not a token." : "Every request needs a token."} Give one from \`rdma-chat token create\` as Bearer, or as the Basic password.`,
  );
}

/** Returns a connection that has the rights of the request's token and no others. The caller closes it. */
export async function logIn(request: IncomingMessage, daemon: ConnectOptions): Promise<Client> {
  const token = tokenOf(request);
  try {
    if (serversToTry(daemon) !== null) return await connect({ ...daemon, token });
    const client = await connect(daemon);
    await client.call("authenticate", { token });
    return client;
  } catch (error) {
    const reason = error instanceof ChatError && error.data.tokenRefused;
    if (!reason || reason === "blocked") throw error;
    throw new HttpError(codes.unauthorized, error.message);
  }
}
