import type { Socket } from "node:net";
import { Connection, type IncomingNotification } from "../../src/client/connection.js";
import { dial } from "../../src/client/dial.js";
import type { ChatError, Params } from "../../src/client/index.js";
import { dialServer } from "../../src/client/remote-dial.js";
import { cleanUp, type TestNode } from "../support/cluster.js";

export const serving = { args: ["--remote-clients"] };

export const addressOf = ({ port }: TestNode) => ({ host: "127.0.0.1", port });

/** One connection, which is never made again. */
export function speakOn(socket: Socket) {
  const notifications: IncomingNotification[] = [];
  let onEnd: (reason: ChatError) => void;
  const ended = new Promise<ChatError>((resolve) => {
    onEnd = resolve;
  });
  const { call } = new Connection(socket, "the daemon", {
    onNotification: (notification) => notifications.push(notification),
    onEnd: (reason) => onEnd(reason),
  });
  cleanUp(() => void socket.destroy());
  return { socket, call, notifications, ended };
}

export type Speaker = ReturnType<typeof speakOn>;

export async function remote(node: TestNode, token: string): Promise<Speaker> {
  return speakOn(await dialServer(addressOf(node), token));
}

export async function local(node: TestNode, user?: string): Promise<Speaker> {
  return speakOn((await dial([user ? await node.socketAs(user) : node.socket])).socket);
}

export async function authenticated(node: TestNode, token: string): Promise<Speaker> {
  const speaker = await local(node);
  await speaker.call("authenticate", { token });
  return speaker;
}

/** Makes a token, and connects with it as a remote client. */
export async function remoteWith(node: TestNode, params: Params<"token.create">): Promise<Speaker> {
  return remote(node, (await node.call("token.create", params)).token);
}

export function failure(call: Promise<unknown>): Promise<ChatError> {
  return call.then(
    (result) => Promise.reject(new Error(`The call succeeded with ${JSON.stringify(result)}`)),
    (error) => error,
  );
}
