import { randomBytes } from "node:crypto";
import { connect } from "node:net";
import { userInfo } from "node:os";
import { text } from "node:stream/consumers";
import { beforeAll, expect, test } from "vitest";
import { limits } from "../../src/limits.js";
import { expectFailure, sh } from "../cli/shell.js";
import { noProxy } from "../forward/support.js";
import { canSwitchUser, freePort, startNode, tempDir } from "../support/cluster.js";
import { startHttp } from "./support.js";

let node;
let http;
beforeAll(async () => {
  node = await startNode();
  http = await startHttp(node);
});
const stored = ({ id }) => node.call("message", { id });
const curl = (words, cwd?) => sh(node, `curl -sS -u :${http.token} ${words}`, { cwd, env: noProxy });

test("headers, the query and JSON all give a text, a title, tags and a level", async () => {
  const expected = { to: "#ops", text: "disk\nfull", title: "Größe", tags: ["a", "b"], level: "error" };
  const answers = [
    JSON.parse(
      (await curl(`-H 'Title: Größe' -H 'Tags: a, b' -H 'p: urgent' -d $'disk\\nfull' ${http.url}/ops`))
        .stdout,
    ),
    JSON.parse(
      (await curl(`--http2 -H 'X-Priority: 5' -d $'disk\\nfull' '${http.url}/ops?t=Gr%C3%B6%C3%9Fe&ta=a,b'`))
        .stdout,
    ),
    await http.post("/OPS?tags=a,b&prio=max", "", {
      "x-title": "=?UTF-8?B?R3LDtsOfZQ==?=",
      m: "disk\\nfull",
      priority: "u=3, i",
    }),
    await (await http.request("/ops/publish?message=disk%0Afull&title=Größe&tags=a,b&priority=5")).json(),
    await http.post(
      "/",
      JSON.stringify({
        topic: "ops",
        message: "disk\nfull",
        title: "Größe",
        tags: ["a", "b"],
        priority: 5,
        icon: "x",
      }),
    ),
  ];
  for (const answer of answers) {
    expect(answer).toMatchObject({
      event: "message",
      message: "disk\nfull",
      priority: 5,
      time: expect.any(Number),
    });
    expect(await stored(answer)).toMatchObject(expected);
  }
  expect(await stored(await http.post("/dm-alice?p=4&click=https://a.example/", ""))).toMatchObject({
    to: "@alice",
    level: "warn",
    text: "https://a.example/",
  });
  expect(await stored(await http.post("/ops?p=1", ""))).toMatchObject({ text: "triggered", level: "info" });
});

test("a named, binary or long body is an attachment, which only a token can fetch", async () => {
  const bodies = [
    ["?f=a.html&m=see", Buffer.from("<script>")],
    ["", randomBytes(5000)],
    ["", Buffer.alloc(3 * limits.textBytes, "a")],
    ["?f=empty", Buffer.alloc(0)],
  ];
  for (const [query, body] of bodies) {
    const { attachment } = await http.post(`/files${query}`, body);
    expect(attachment.size).toBe(body.length);
    const file = await http.request(attachment.url);
    expect(file.headers.get("content-type")).toBe("application/octet-stream");
    expect(Buffer.from(await file.arrayBuffer()).equals(body)).toBe(true);
    expect((await fetch(attachment.url)).status).toBe(401);
  }
  expect((await node.history("#files"))[0]).toMatchObject({ text: "see", file: { name: "a.html" } });
});

test("a delay schedules the message", async () => {
  const { id } = await http.post("/later", "soon", { in: "30m" });
  expect((await node.call("scheduled", {})).messages).toMatchObject([{ id, to: "#later", text: "soon" }]);
});

test.runIf(canSwitchUser)("a request acts as its token's user, within that token's rights", async () => {
  const user = await node.connect({ user: "nobody" });
  const { id, token } = await user.call("token.create", { sendOnly: true, to: ["#ops"] });
  const as = { authorization: `Basic ${btoa(`anyone:${token}`)}` };
  expect((await stored(await http.post("/ops", "hi", as))).from).toBe("nobody@node1");
  expect(await http.post("/dev", "hi", as)).toMatchObject({ code: 40301, http: 403 });
  expect((await http.request("/ops/json?poll=1", { headers: as })).status).toBe(403);
  await user.call("token.revoke", { id });
  expect(await http.post("/ops", "hi", as)).toMatchObject({
    code: 40101,
    error: expect.stringMatching(/revoked/),
  });

  const secret = await http.post(`/dm-${userInfo().username}?f=key`, "private");
  const reader = { authorization: `Bearer ${(await user.call("token.create", {})).token}` };
  expect(
    await (await http.request(`/dm-${userInfo().username}/json?poll=1`, { headers: reader })).text(),
  ).toBe("");
  expect((await http.request(secret.attachment.url, { headers: reader })).status).toBe(404);
});

test.each([
  ["/ops", "x", { authorization: "" }, 40101],
  ["/ops", "x", { authorization: `Bearer rct_${"0".repeat(12)}_${"0".repeat(64)}` }, 40101],
  ["/ops?p=6", "x", {}, 40007],
  ["/ops?p=constructor", "x", {}, 40007],
  ["/%40alice", "x", {}, 40009],
  ["/dm-%25team", "x", {}, 40009],
  ["/a,b", "x", {}, 40009],
  ["/%ff", "x", {}, 40000],
  ["/a/b/c", "x", {}, 40401],
  ["/ops?delay=whenever", "x", {}, 40004],
  ["/ops?email=a@example.org", "x", {}, 40001],
  ["/ops?template=yes", "{}", {}, 40047],
  ["/ops?template=grafana", "{}", {}, 40024],
  [`/ops?title=${"x".repeat(2000)}`, "x", {}, 40000],
  ["/", "not json", {}, 40024],
  ["/", "[".repeat(1_000_000), {}, 40024],
  ["/", " ".repeat(limits.httpJsonBytes + 1), {}, 41303],
  ["/ops", "x", { title: "x".repeat(limits.httpHeaderBytes) }, 43101],
])("error %#", async (path, body, headers, code) => {
  expect(await http.post(path, body, headers)).toEqual({
    code,
    http: Math.floor(code / 100),
    error: expect.any(String),
  });
});

test("a file that is too large is refused before it is sent, and headers that never end are cut off", async () => {
  const exchange = (request) => {
    const socket = connect(Number(http.address.split(":")[1]), "127.0.0.1");
    socket.write(request);
    return text(socket);
  };
  const head = `PUT /ops?f=big HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer ${http.token}\r\n`;
  const [large, slow] = await Promise.all([
    exchange(`${head}Content-Length: ${limits.fileBytes + 1}\r\n\r\nx`),
    exchange(head),
  ]);
  expect(large).toMatch(/^HTTP\/1.1 413 .*"code":41301/s);
  expect(slow).toMatch(/^HTTP\/1.1 408 .*"code":40801/s);
});

test("Grafana's documented webhook becomes a readable message", async () => {
  const alert = (status, severity, instance) => ({
    status,
    labels: { alertname: "GpuHot", severity, instance, grafana_folder: "GPUs" },
    annotations: { summary: "The GPU is too hot." },
    startsAt: "2026-12-25T09:00:00.5+02:00",
    endsAt: status === "firing" ? "0001-01-01T00:00:00Z" : "2026-12-25T09:05:00.5+02:00",
    generatorURL: "https://grafana.example/edit",
    dashboardURL: "",
    panelURL: "",
    values: { B: 97.5 },
  });
  const send = async (...alerts) =>
    stored(
      await http.post(
        "/alerts?template=grafana",
        JSON.stringify({ version: "1", state: "alerting", alerts, truncatedAlerts: 0 }),
      ),
    );
  expect(
    await send(alert("resolved", "critical", "gpu01"), alert("firing", "warning", "gpu07")),
  ).toMatchObject({
    level: "warn",
    title: "Firing: GpuHot (1 firing, 1 resolved)",
    text: `GpuHot on gpu07 is firing: The GPU is too hot.
  grafana_folder=GPUs
  Values: B=97.5
  https://grafana.example/edit
GpuHot on gpu01 is resolved after 5m: The GPU is too hot.
  grafana_folder=GPUs`,
  });
  const many = Array.from({ length: 5000 }, (_, index) =>
    alert("firing", index === 4999 ? "critical" : "info", `gpu${index}`),
  );
  expect(await send(...many)).toMatchObject({
    level: "error",
    text: expect.stringMatching(/^GpuHot on gpu4999 .*and 4950 more\.$/s),
  });
});

test("it serves TLS, and without TLS it refuses to listen beyond loopback", async () => {
  const cwd = tempDir();
  const subject = "-subj /CN=chat -addext subjectAltName=IP:127.0.0.1";
  await sh(node, `openssl req -x509 -newkey ed25519 -nodes -keyout key -out cert ${subject}`, { cwd });
  const secure = await startHttp(node, ["--tls-cert", `${cwd}/cert`, "--tls-key", `${cwd}/key`]);
  const { stdout } = await curl(`--cacert cert -T cert -H 'Filename: c' ${secure.url}/ops`, cwd);
  expect(JSON.parse(stdout).attachment.url).toMatch(/^https:/);
  for (const host of ["", "0.0.0.0", "[::]"])
    expectFailure(await node.run(["http", "--listen", `${host}:${await freePort()}`]), 2, /Without TLS/);
  expectFailure(await node.run(["http", "--tls-cert", `${cwd}/key`, "--tls-key", `${cwd}/key`]), 2, /as PEM/);
  expectFailure(await node.run(["http", "--listen", http.address]), 1, /Another program uses that port/);
});
