import { expect, test } from "vitest";
import { spawnChat } from "../support/program.js";
import { FakeMachine } from "./machine.js";

// Without a device in this tree, nothing is sent even where the machine has one.
const run = (line: string, machine = new FakeMachine()) =>
  spawnChat(line.split(" "), { input: "", env: { SYSFS_PATH: machine.sysfs } });

test.each([
  ["doctor 192.0.2.2 --tos 256", "from 0 to 255"],
  ["doctor 192.0.2.2:0", "from 1 to 65535"],
  ["doctor 192.0.2.2:1 --port 2", "not both"],
  ["doctor gpu[01-02]", "not a host"],
  ["doctor --tos 8", "needs a HOST"],
  ["doctor --timeout 0", "from 1ms"],
  ["counters --interval 1s", "needs --watch"],
  ["probe rping --size 70000", "to 65535"],
  ["probe rping -g 1", "pingpong only"],
  ["probe pingpong --mtu 1500", "256, 512"],
  ["raw 192.0.2.1", "needs PEER"],
  ["demo --between 192.0.2.1", "takes two"],
  ["demo 192.0.2.1 192.0.2.2", "go with --between"],
  ["raw 192.0.2.1 listen --pace soon", "not a duration"],
])("`%s` exits 2", async (line, text) => {
  expect(await run(line).exited).toMatchObject({
    status: 2,
    stdout: "",
    stderr: expect.stringContaining(text),
  });
});

test("doctor with no device exits 1, with the command that makes one", async () => {
  expect(await run("doctor").exited).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/^fail +device +This machine has no RDMA device.\n.*rdma link add/),
  });
});

test("doctor describes a port that it cannot use, and goes no further", async () => {
  const doctor = run("doctor --json 192.0.2.2", new FakeMachine().infiniband("mlx5_0", { state: "init" }));
  expect((await doctor.exited).status).toBe(1);
  expect(doctor.json[0]).toMatchObject({
    code: "no-subnet-manager",
    port: { kind: "InfiniBand", gids: [{ gid: "fe80::2:c903:a:b" }] },
  });
  expect(doctor.json.map(({ check }) => check)).toEqual(["port", "access", "memlock", "daemon"]);
});
