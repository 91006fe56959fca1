import { expect } from "vitest";
import { lab, labOnly, quote } from "../support/lab.js";
import { chat, jsonLines, startDaemon } from "./fabric-commands.js";

const [first, second] = lab.guests;

/** Prints each new pair of sender and IP type of service among the RoCE v2 SENDs on eth0. */
const sniffer = `
import socket
tap = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(3))
tap.bind(("eth0", 3))
print("ready", flush=True)
seen = set()
while True:
    ip = tap.recv(64)
    if ip[0] == 0x45 and ip[9] == 17 and ip[22:24] == (4791).to_bytes(2, "big") and ip[28] <= 5:
        line = f"{socket.inet_ntoa(ip[12:16])} {ip[1]}"
        if line not in seen:
            print(line, flush=True)
        seen.add(line)
`;

labOnly("chat carries --tos both ways, a daemon answers doctor, and loss shows in the counters", async () => {
  const tap = await second.spawn(`python3 -c ${quote(sniffer)}`);
  await tap.waitFor("ready");
  const [one] = await Promise.all([
    startDaemon(first, `--tos 104 --no-listen --peer ${second.address}:${second.port}`),
    startDaemon(second, `--tos 104 --listen ${second.address}:${second.port}`),
  ]);
  const send = (text) => one.client.send("#general", text, { wait: 1, timeoutMs: 120_000 });
  await send("hello");
  await Promise.all([first, second].map(({ address }) => tap.waitFor(`${address} `)));
  await tap.signal("SIGKILL");
  expect(tap.stdout.trim().split("\n").sort()).toEqual([
    `${first.address} 104`,
    `${second.address} 104`,
    "ready",
  ]);

  expect(await first.run(`${chat} doctor ${second.address}:${second.port} --timeout 60s`)).toContain(
    `RDMA works from here to ${second.address}`,
  );

  const watch = await first.spawn(`${chat} counters --watch --interval 500ms --json`);
  await watch.waitFor("\n");
  await first.setLoss(10);
  await send("x".repeat(200_000));
  const risen = (counter) =>
    jsonLines(watch.stdout).reduce(
      (sum, { counters }) => sum + counters.find(({ name }) => name === counter).increase,
      0,
    );
  // A busy emulator retransmits by itself, but only a lost packet draws a NAK.
  await expect.poll(() => risen("naksReceived")).toBeGreaterThan(0);
  await expect.poll(() => risen("sentPackets")).toBeGreaterThan(195);
  const { ports } = await one.client.call("counters", {});
  expect(ports[0].counters).toContainEqual(expect.objectContaining({ name: "ecnMarks", value: null }));
  expect(ports[0].counters.find(({ name }) => name === "naksReceived").value).toBeGreaterThan(0);
});
