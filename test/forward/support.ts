import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { cleanUp, type TestNode, tempDir, until } from "../support/cluster.js";

/** The machine's own proxy must not get the tests' requests. */
export const noProxy = Object.fromEntries(
  ["http_proxy", "https_proxy", "no_proxy"]
    .flatMap((name) => [name, name.toUpperCase()])
    .map((name) => [name, undefined]),
);

/** An HTTP server that notes every request. `answer` may return a status, headers and a body. */
export async function startReceiver(answer = (_request): unknown[] | undefined => undefined) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const noted = {
      url: request.url,
      headers: request.headers,
      body: await text(request),
      at: Date.now(),
      status: 0,
    };
    const [status = 200, headers = {}, body = "ok"] = answer(noted) ?? [];
    requests.push(Object.assign(noted, { status }));
    response.writeHead(status, headers).end(body);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  cleanUp(() => server.close().closeAllConnections());
  const taken = () => requests.filter(({ status }) => status === 200);
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    requests,
    taken,
    /** Returns the texts of the JSON bodies that were taken, once the last of them matches. */
    async textsThrough(last: string) {
      const texts = () => taken().map(({ body }) => JSON.parse(body).text);
      await until(() => texts().at(-1)?.includes(last));
      return texts();
    },
  };
}

export async function startForwarder(node: TestNode, args: string[], env = {}) {
  const forwarder = node.spawn(["forward", ...args], {
    env: { ...noProxy, XDG_STATE_HOME: tempDir(), ...env },
  });
  await forwarder.waitFor(/Forwarding /);
  return forwarder;
}
