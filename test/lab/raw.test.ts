import { execFileSync } from "node:child_process";
import { beforeAll, expect, test } from "vitest";
import { lab } from "../support/lab.js";
import { chat, jsonLines } from "./fabric-commands.js";

const [ours, theirs] = lab.guests;
const peer = `${lab.shared}/raw-peer`;
const pasted = Array.from({ length: 100 }, (_, at) => `line ${at}: Grüße\n`).join("");

beforeAll(() => {
  execFileSync("cc", [
    "-Wall",
    "-Wextra",
    "-Werror",
    "-o",
    peer,
    "test/lab/raw-peer.c",
    "-lrdmacm",
    "-libverbs",
    "-lpthread",
  ]);
});

async function listeningPeer(parameters = "") {
  const sample = await theirs.spawn(`${peer} ${theirs.address} listen ${theirs.port} ${parameters}`);
  await sample.waitFor("listening");
  return sample;
}

test("as the client, raw has delivered 100 piped lines when it exits", async () => {
  const sample = await listeningPeer();
  const raw = await ours.spawn(`${chat} raw ${ours.device} ${theirs.address}:${theirs.port}`);
  sample.write("hello \x1b]0;title\x07\n");
  await raw.waitFor("hello");
  raw.write(pasted);
  await sample.waitFor("line 99");
  raw.end("x".repeat(1500));
  expect(await raw.exited).toMatchObject({
    status: 0,
    stdout: "hello ^[]0;title^G\n",
    stderr: expect.stringContaining("unencrypted"),
  });
  expect(await sample.exited).toMatchObject({
    status: 0,
    stdout: `${pasted}${"x".repeat(1023)}\n${"x".repeat(477)}\n`,
  });
});

test("as the server, raw takes 100 pasted lines, and ends when the peer quits", async () => {
  const raw = await ours.spawn(`${chat} raw ${ours.address} listen --port ${ours.port} --json`);
  await raw.waitFor("Listening");
  const sample = await theirs.spawn(`${peer} ${theirs.address} ${ours.address} ${ours.port}`);
  raw.write("welcome\n");
  await sample.waitFor("welcome");
  sample.write(`${pasted}quit\n`);
  const { status, stdout } = await raw.exited;
  expect(
    jsonLines(stdout)
      .map(({ text }) => `${text}\n`)
      .join(""),
  ).toBe(pasted);
  expect(status).toBe(0);
});

test("on a terminal, a paste that outruns a peer that allows no retries arrives whole", async () => {
  const sample = await listeningPeer("zeroed");
  const raw = await ours.spawn(`${chat} raw ${ours.address} ${theirs.address}:${theirs.port} --pace 0`, {
    tty: true,
  });
  await raw.waitFor("> ");
  raw.write("one\rtwo\rthree\rfou");
  sample.write("hello\n");
  await raw.waitFor(`${theirs.address}: hello`);
  raw.write("r\r");
  await sample.waitFor("four");
  raw.write("quit\r");
  expect((await raw.exited).status).toBe(0);
  expect(await sample.exited).toMatchObject({ status: 0, stdout: "one\ntwo\nthree\nfour\n" });
});

test("lines that the peer left too early for are reported", async () => {
  const sample = await listeningPeer();
  const raw = await ours.spawn(`yes | ${chat} raw ${ours.address} ${theirs.address}:${theirs.port}`);
  await sample.waitFor("y\ny\n");
  sample.write("quit\n");
  expect(await raw.exited).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("The rest were not sent"),
  });
});
