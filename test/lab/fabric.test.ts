import { expect } from "vitest";
import { lab, labOnly, quote } from "../support/lab.js";
import { startLabCluster } from "../support/lab-cluster.js";
import { chat, jsonLines } from "./fabric-commands.js";

const [first, second] = lab.guests;

/** Prints each new pair of sender (or group) and IP type of service among the RoCE v2 SENDs and multicasts on eth0. */
const sniffer = `
import socket
tap = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(3))
tap.bind(("eth0", 3))
print("ready", flush=True)
seen = set()
while True:
    ip = tap.recv(64)
    if ip[0] == 0x45 and ip[9] == 17 and ip[22:24] == (4791).to_bytes(2, "big") and (ip[28] <= 5 or ip[16] == 239):
        line = f"{socket.inet_ntoa(ip[16:20] if ip[16] == 239 else ip[12:16])} {ip[1]}"
        if line not in seen:
            print(line, flush=True)
        seen.add(line)
`;

labOnly("chat carries --tos both ways, a daemon answers doctor, and loss shows in the counters", async () => {
  const tap = await second.spawn(`python3 -c ${quote(sniffer)}`);
  await tap.waitFor("ready");
  const [one] = await startLabCluster(2, { args: ["--tos", "104", "--discover"] });
  const send = (text) => one.call("send", { to: "#general", text, wait: 1, timeoutMs: 120_000 });
  await send("hello");
  await Promise.all([first, second].map(({ address }) => tap.waitFor(`${address} `)));
  await tap.waitFor("239.255.74.71 ");
  await tap.signal("SIGKILL");
  expect(tap.stdout.trim().split("\n").sort()).toEqual([
    `${first.address} 104`,
    `${second.address} 104`,
    "239.255.74.71 104",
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
  const { ports } = await one.call("counters", {});
  expect(ports[0].counters).toContainEqual(expect.objectContaining({ name: "ecnMarks", value: null }));
  expect(ports[0].counters.find(({ name }) => name === "naksReceived").value).toBeGreaterThan(0);
});

labOnly("demo --between asks for routing rules, and with them chats from one port to the other", async () => {
  const [a, b] = ["10.9.0.1", "10.9.0.2"];
  first.undoLater("rdma link delete rxe1; rdma link delete rxe2; ip link delete v0");
  await first.run(`set -e; ip link add v0 type veth peer name v1
    ip address add ${a}/24 dev v0; ip address add ${b}/24 dev v1; ip link set v0 up; ip link set v1 up
    rdma link add rxe1 type rxe netdev v0; rdma link add rxe2 type rxe netdev v1`);
  const demo = `${chat} demo --between v0 v1`;
  expect(await first.exec(demo)).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("routing rules"),
  });

  // The rules of docs/fabric.md.
  first.undoLater(`ip rule add pref 0 lookup local && for pref in 10 11 100; do ip rule del pref $pref; done
    echo 0 >/proc/sys/net/ipv4/conf/all/accept_local`);
  await first.run(`set -e; echo 1 >/proc/sys/net/ipv4/conf/all/accept_local
    ip rule add pref 100 lookup local; ip rule del pref 0
    ip rule add pref 10 iif lo from ${a} to ${b} lookup 101; ip route add ${b} dev v0 table 101
    ip rule add pref 11 iif lo from ${b} to ${a} lookup 102; ip route add ${a} dev v1 table 102`);
  const shown = await first.run(demo);
  expect(shown).toMatch(/node1: Hello from 10.9.0.1\n.*node2: Hello from 10.9.0.2\n/);
  expect(shown).toContain("never left this host: v0 is a virtual interface");
  const packets = /^packets received +(\d+) +(\d+)$/m.exec(shown).slice(1).map(Number);
  expect(Math.min(...packets)).toBeGreaterThan(256);
});
