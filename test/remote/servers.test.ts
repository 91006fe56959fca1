import { PassThrough } from "node:stream";
import { afterEach, expect, test, vi } from "vitest";
import { serversToTry } from "../../src/client/dial.js";
import { parseServers, Servers } from "../../src/client/servers.js";
import { ChatError } from "../../src/errors.js";
import { formatToken, tokenRefused } from "../../src/protocol/model/token.js";

afterEach(() => {
  vi.unstubAllEnvs();
});

test.each([
  [{ socket: "/s", server: "flag" }, "/e", "variable", null],
  [{ socket: "/s" }, "", "variable", null],
  [{ server: "flag" }, "/e", "variable", "flag"],
  [{}, "/e", "variable", null],
  [{}, "", "variable", "variable"],
  [{ server: null }, "", "variable", null],
  [{}, "", "", null],
])("%j, with the variables %j and %j, uses the server %j", (options, socket, server, expected) => {
  vi.stubEnv("RDMA_CHAT_SOCKET", socket).stubEnv("RDMA_CHAT_SERVER", server);
  expect(serversToTry(options)).toBe(expected);
});

test("a list of servers may have ports, ranges and IPv6 addresses", () => {
  expect(parseServers("Login[1-2], [::1]:80,login1")).toEqual([
    { host: "login1", port: 7471 },
    { host: "login2", port: 7471 },
    { host: "::1", port: 80 },
  ]);
});

test.each([
  ["", /is empty/],
  ["n[1-17]", /at most 16 servers/],
  ["https://login1", /not a URL/],
  ["login1:0", /port from 1/],
  [formatToken("a".repeat(12), "b".repeat(64)), /^That is a token, not a server/],
])("the list %j is refused", (list, words) => {
  expect(() => parseServers(list)).toThrow(words);
});

/** Servers that give these answers in turn, and then repeat the last. Nothing is really dialled. */
function scripted(script) {
  const asked = [];
  const dial = async ({ host }, signal) => {
    asked.push(host);
    const answer = script[host].length > 1 ? script[host].shift() : script[host][0];
    if (answer === "up") return new PassThrough();
    if (answer === "hung") await new Promise((resolve) => signal.addEventListener("abort", resolve));
    throw answer === "down" || answer === "hung"
      ? new ChatError("no_daemon", `${host} is down.`)
      : tokenRefused(answer, answer);
  };
  return {
    asked,
    servers: new Servers(
      Object.keys(script).map((host) => ({ host, port: 1 })),
      dial,
    ),
  };
}

test.concurrent("a server that hangs is passed over, and is tried last from then on", async ({ expect }) => {
  const { servers } = scripted({ a: ["hung"], b: ["up"] });
  expect([(await servers.dial()).server, servers.all]).toEqual(["b:1", ["b:1", "a:1"]]);
});

test.concurrent("a token that is not known yet is tried again, even while another server hangs", async ({
  expect,
}) => {
  const { servers } = scripted({ a: ["unknown", "unknown", "up"], b: ["hung"] });
  expect((await servers.dial()).server).toBe("a:1");
});

test.concurrent("a token that stays unknown is refused, although another server is down", async ({
  expect,
}) => {
  const { servers, asked } = scripted({ a: ["down"], b: ["unknown"] });
  await expect(servers.dial()).rejects.toMatchObject({ code: "forbidden" });
  expect(asked).toEqual(["a", "b", "b", "b", "b"]);
});

test("a revoked token is not offered to a server that may not have heard", async () => {
  const { servers, asked } = scripted({ a: ["revoked"], b: ["up"] });
  await expect(servers.dial()).rejects.toMatchObject({ code: "forbidden" });
  expect(asked).toEqual(["a"]);
});
