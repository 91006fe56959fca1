import { readFileSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { lab, labOnly, quote, useProvider } from "../support/lab.js";

const [first] = lab.guests;
const last = lab.guests.at(-1);

async function rping(address: string, flags = "") {
  const common = `-a ${address} -p ${last.port} -C 3 ${flags}`;
  const server = await last.spawn(`rping -s ${common}`);
  const client = () => first.exec(`timeout 20 rping -c ${common} -v`);
  await expect.poll(async () => (await client()).stdout, { timeout: 120_000 }).toContain("rdma-ping-2");
  await server.exited;
}

test("a command gives its status, output and errors, and reads its input", async () => {
  const outcome = await first.exec('cat; echo "$WORD" >&2; exit 7', {
    input: "Grüße",
    env: { WORD: "it's" },
  });
  expect(outcome).toEqual({ status: 7, stdout: "Grüße", stderr: "it's\n" });
  expect(await first.run(`printf %s ${"x".repeat(20_000)} | wc -c`)).toBe("20000\n");
});

test("a process on a terminal can be typed at, resized and signalled", async () => {
  const child = await first.spawn("stty size; read -r word; stty size; exec sleep 600", {
    tty: { columns: 40, rows: 9 },
  });
  await child.waitFor("9 40");
  await child.resize(50, 11);
  child.write("go\r");
  await child.waitFor("11 50");
  await child.signal("SIGKILL");
  expect((await child.exited).status).toBe(137);
});

test("host and guests see each other's writes in the shared folder", async () => {
  const file = `${lab.shared}/note`;
  writeFileSync(file, "host\n");
  await last.run(`echo guest >>${quote(file)}`);
  expect(readFileSync(file, "utf8")).toBe("host\nguest\n");
});

test("the host reaches a unix socket on a guest", async () => {
  const path = `${await last.tempDir()}/echo.sock`;
  const server = await last.spawn(`socat -d -d UNIX-LISTEN:${path} EXEC:'head -n 1'`);
  await server.waitFor("listening");
  const socket = connect(await last.forwardSocket(path));
  socket.write("Grüße\n");
  expect(await text(socket)).toBe("Grüße\n");
});

labOnly("closing a scope ends detached processes and undoes faults", async () => {
  first.openScope();
  const pid = await first.run("setsid sleep 600 >/dev/null 2>&1 & echo -n $!", { user: "alice" });
  expect(await first.run(`stat -c %U /proc/${pid}`)).toBe("alice\n");
  await first.removeDevice();
  await first.cutCable();
  await first.setMtu(1000);
  const state = "ls /sys/class/infiniband; ip address show eth0";
  expect(await first.run(state)).toMatch(/^\d: eth0.* mtu 1000 qdisc netem/);
  await first.closeScope();
  expect(await first.run(state)).toMatch(/^rxe0\n.* mtu 1500 qdisc (?!netem).*2001:db8::1/s);
  expect((await first.exec(`grep -s sleep /proc/${pid}/cmdline`)).status).not.toBe(0);
});

labOnly("a small MTU leaves nothing behind, even if it ends while packets are being retried", async () => {
  const flags = `-a ${last.address} -p ${last.port + 1} -S 5000`;
  const unreachables = async () => Number(await last.run("awk '/^Icmp: [0-9]/ {print $2}' /proc/net/snmp"));
  await last.spawn(`rping -s -P ${flags}`);
  await last.run(`until rdma resource show cm_id | grep -q :${last.port + 1}; do sleep 0.1; done`);
  const before = await unreachables();
  last.openScope();
  await last.setMtu(700);
  await first.spawn(`rping -c -C 1 ${flags}`);
  await expect.poll(unreachables).toBeGreaterThan(before + 100);
  await last.closeScope();
  expect(await last.run(`ip route get ${first.address}`)).not.toContain("mtu");
  await rping(last.address, "-S 5000");
});

labOnly("given an adapter's address, the lab runs on it and boots nothing", async () => {
  const script = `import { startLab } from "./dist/lab/lab.js";
    const lab = await startLab({ addresses: ["${first.address}"] });
    const [a, b] = lab.guests;
    const flags = "-C 1 -v -a " + b.address + " -p " + b.port;
    await b.spawn("rping -s " + flags);
    const ping = await a.run("until rping -c " + flags + "; do sleep 0.2; done");
    const fault = await a.cutCable().catch((error) => error.message);
    console.log(JSON.stringify({ emulated: lab.emulated, device: a.device, ping, fault }));
    await lab.stop();`;
  expect(JSON.parse(await first.run("node --input-type=module", { input: script }))).toEqual({
    emulated: false,
    device: "rxe0",
    ping: expect.stringContaining("rdma-ping-0"),
    fault: expect.stringContaining("unset RDMA_LAB_ADDRESS"),
  });
});

labOnly("RDMA works over IPv6", () => rping(last.address6));

describe.each(["rxe", "siw"] as const)("on %s", (provider) => {
  useProvider(provider);
  test("stock rping works between guests", async () => {
    expect(await last.run("ls /sys/class/infiniband")).toContain(last.device);
    await rping(last.address);
  });
});
