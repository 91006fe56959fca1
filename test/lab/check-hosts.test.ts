import { expect } from "vitest";
import { lab, labOnly } from "../support/lab.js";
import { LabNode } from "../support/lab-cluster.js";
import { chat, jsonLines } from "./fabric-commands.js";

const [a, b] = lab.guests;
const alice = { user: "alice" };

/** Lets alice log in from the first guest to the second, over the network without RDMA. Returns the command. */
async function allowSsh(folder: string): Promise<string> {
  const port = b.port + 22;
  const key = await a.run(`ssh-keygen -q -t ed25519 -N '' -f ${folder}/id && cat ${folder}/id.pub`, alice);
  b.undoLater("rm -rf ~alice/.ssh");
  await b.run("umask 077; mkdir -p ~/.ssh; cat >~/.ssh/authorized_keys", { ...alice, input: key });
  // 8 MiB is the memlock limit that most logins have.
  const server = await b.spawn(
    `ulimit -l 8192; exec dropbear -FEsR -P ${await b.tempDir()}/pid -p ${b.plainAddress}:${port}`,
  );
  await server.waitFor("Not backgrounding");
  return `ssh -F none -i ${folder}/id -p ${port} -o BatchMode=yes -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null`;
}

labOnly(
  "check-hosts passes between two guests, for an ordinary user and beside a running daemon",
  async () => {
    const folder = await a.tempDir();
    const [service, ssh] = await Promise.all([
      new LabNode(b, { args: ["--listen", `0.0.0.0:${b.port}`] }).start(),
      allowSsh(folder),
    ]);
    const { pid, cursor, warnings } = await service.call("status", {});

    const flags = `--ssh '${ssh}' --report ${folder}/report --timeout 2m --json`;
    const { status, stdout, stderr } = await a.exec(`${chat} check-hosts ${b.plainAddress} ${flags}`, alice);
    const report = await a.run(`cat ${folder}/report`);
    expect(
      jsonLines(stdout).map(({ status, step }) => `${status} ${step}`),
      report + stderr,
    ).toEqual(
      "hosts devices addresses connect messages read-write daemons discovery speed perftest"
        .split(" ")
        .map((step) => `ok ${step}`),
    );
    expect(status).toBe(0);

    expect(report).toContain(`from ${a.address} on ${a.name} to ${b.address}`);
    expect(report).toMatch(/rdma-chat \S+ on node2, .* not root\n.*kernel \d.*\n.*memlock 8388608/);
    expect(report).toMatch(/rxe0: .*firmware .*\n.*Libraries: .*libibverbs\.so\.1\.\d/);
    expect(report).toMatch(/ib_send_lat .* µs, rdma-chat .* µs.*\n.*ib_send_bw .* MB\/s, rdma-chat .* MB\/s/);
    // A key is 43 letters of base64, and the messages are long runs of hex digits.
    expect(report).not.toMatch(/[A-Za-z0-9+/]{43}/);

    const leftovers =
      "pgrep -afu alice 'node|ib_send'; find /tmp -maxdepth 1 -user alice -name 'rdma-chat-check-*'";
    for (const guest of [a, b]) expect(await guest.run(leftovers)).toBe("");
    expect(await service.call("status", {})).toMatchObject({ pid, cursor, warnings, peers: { total: 0 } });
  },
);
