import { freePort, type TestNode } from "../support/cluster.js";

/** Starts `rdma-chat http` for a node, with a token of the test's user. */
export async function startHttp(node: TestNode, args: string[] = [], port?: number) {
  const address = `127.0.0.1:${port ?? (await freePort())}`;
  const program = node.spawn(["http", "--listen", address, ...args]);
  const [, url] = await program.waitFor(/Listening on (\S+)/);
  const { token } = await node.call("token.create", {});
  const request = (path: string, init: RequestInit = {}) =>
    fetch(new URL(path, url), { ...init, headers: { authorization: `Bearer ${token}`, ...init.headers } });
  const post = async (path: string, body, headers = {}) =>
    (await request(path, { method: "POST", body, headers })).json();
  const poll = async (path: string) =>
    (await (await request(path)).text())
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  return { program, address, url, token, request, post, poll };
}
