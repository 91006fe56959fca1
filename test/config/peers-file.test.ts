import { expect, test } from "vitest";
import { describeConfig } from "../../src/daemon/config/describe.js";
import { parsePeersFile } from "../../src/daemon/config/peers-file.js";
import { formatHostPort } from "../../src/text/host-port.js";
import { fileWith, load, savedAs } from "./files.js";

const loadHosts = (text, ...args) =>
  load(["--insecure", "--peers-file", fileWith(text, { name: "hosts" }), ...args]);
const peersOf = async (text, ...args) => (await loadHosts(text, ...args)).settings.peers.map(formatHostPort);

test.each([["nothing odd", (text) => text], ...savedAs])(
  "a host file with %s gives each host once",
  async (_, save) => {
    const text = "# rack 1\ngpu01 slots=8\ngpu02:4\n\nGPU01 # again\ngpu03#spare\n";
    expect(await peersOf(save(text))).toEqual(["gpu01:7471", "gpu02:7471", "gpu03:7471"]);
  },
);

test.each([
  ["gpu[01-02]-ib:4", ["gpu01-ib", "gpu02-ib"]],
  ["gpu[1, 3] slots=2", ["gpu1", "gpu3"]],
  ["a:2, b:2,c", ["a", "b", "c"]],
  ["gpu01:4:ifhn=gpu01-ib", ["gpu01"]],
  ["alice@gpu01 slots=2", ["gpu01"]],
  ["gpu01\u00a0slots=2", ["gpu01"]],
  ["10.0.0.1:16", ["10.0.0.1"]],
  ["10.0.0.1\tgpu01 gpu01.example", ["10.0.0.1"]],
  ["fd00::4", ["[fd00::4]"]],
  ["fd00:0:0:0:0:0:0:4", ["[fd00::4]"]],
  ["[fd00::4]:8", ["[fd00::4]"]],
  ["cafe:4", ["cafe"]],
])("the line %j names its hosts, on the default port", async (line, hosts) => {
  expect(await peersOf(line)).toEqual(hosts.map((host) => `${host}:7471`));
});

test.each([
  ["LSF's LSB_HOSTS", "n1 n1 n2 n2 n3 n3", "n1 n2 n3"],
  ["LSF's LSB_MCPU_HOSTS", "login1 1 gpu01 8 gpu02 8", "login1 gpu01 gpu02"],
  [
    "several hosts on each line",
    "n1 n2\nlogin1 gpu01 gpu01\n10.0.0.1 10.0.0.2",
    "n1 n2 login1 gpu01 10.0.0.1 10.0.0.2",
  ],
  ["Grid Engine's PE_HOSTFILE", "n1 4 all.q@n1 UNDEFINED\nn2 4 all.q@n2 UNDEFINED", "n1 n2"],
  ["Torque's node properties", "n1 np=4 bigmem", "n1"],
  ["sinfo's column title", "HOSTNAMES\nn1\nn2", "n1 n2"],
  ["ClusterShell's steps", "n[0-8/2]\nm[01-06/3,10]", "n0 n2 n4 n6 n8 m01 m04 m10"],
  ["hosts that are named like keywords", "host slots=2\ngroup 4", "host group"],
  [
    "/etc/hosts",
    "10.0.0.1 n1 n1.example\nfe00::0 ip6-localnet\nff02::1 ip6-allnodes\n224.0.0.1 all\n0.0.0.0 ads\nfd00::2 n2",
    "10.0.0.1 fd00::2",
  ],
])("a file with %s gives its hosts, with no warning", (_, text, hosts) => {
  const warnings: string[] = [];
  const peers = parsePeersFile(text, "hosts", (warning) => warnings.push(warning));
  expect([peers.map(({ host }) => host).join(" "), warnings]).toEqual([hosts, []]);
});

test("words that may or may not be hosts get one warning, which names the line", () => {
  const warnings: string[] = [];
  expect(
    parsePeersFile("n1\nn2 login1\nn3 login2", "hosts", (warning) => warnings.push(warning)),
  ).toHaveLength(3);
  expect(warnings).toEqual([expect.stringMatching(/^hosts:2: Ignored "login1"/)]);
});

test("--peer adds to the file", async () => {
  expect(await peersOf("a\nb\n", "--peer", "b,b:9")).toEqual(["b:7471", "b:9", "a:7471"]);
});

test("a PBS node file, with a line for each core of 4,000 nodes, is taken", async () => {
  const text = Array.from({ length: 4000 }, (_, node) => `n${node}\n`.repeat(64)).join("");
  expect(await peersOf(text)).toHaveLength(4000);
});

test.each([
  ["[gpus]", /hosts:2: .*not a hostlist/],
  ["gpu01;gpu02", /hosts:2: "gpu01;gpu02" is not a host name/],
  ["group main\nhost n1\nhost n2", /hosts:2: .*keyword "group", as in a Charm\+\+ nodelist/],
  ["rank 0=n1 slot=0", /hosts:2: .*keyword "rank"/],
  ["n[0-8/0]", /hosts:2: .*not a hostlist/],
  ["gpu01:many", /hosts:2: /],
  ["x".repeat(1_000_000), /hosts:2: The line is longer/],
  ["a[1-9000]\nb[1-9000]", /more than 16384 hosts/],
])("the line %.20j is refused", async (line, cause) => {
  await expect(peersOf(`login1\n${line}\n`)).rejects.toThrow(cause);
});

test("--check points out a host file with no host", async () => {
  expect(describeConfig(await loadHosts("# none\n"))).toContain("names no host");
});

test("--check shows the warning about a line that may name more hosts", async () => {
  expect(describeConfig(await loadHosts("n1\nn2 login1\n"))).toMatch(/^# .*hosts:2: Ignored "login1"/m);
});
