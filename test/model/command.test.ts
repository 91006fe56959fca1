import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { loadScenario } from "../../src/fabric/model/files/load.js";
import { Simulation } from "../../src/fabric/model/simulation.js";
import { tempDir } from "../support/cleanup.js";
import { spawnChat } from "../support/program.js";
import { ring } from "./scenarios.js";

const usual = {
  config:
    "CC_MODE 0\nTOPOLOGY_FILE topology.txt\nFLOW_FILE flows.txt\nFCT_OUTPUT_FILE fct.txt\nTRACE_FILE missing.txt\n",
  topology: "3 1 2\n2\n0 2 100Gbps 0.001ms 0\n1 2 100Gb/s 1us 0\n",
  flows: "1\n0 1 3 100 2000 2.000000005\n",
};

function folderWith(files = {}) {
  const folder = tempDir();
  for (const [name, text] of Object.entries({ ...usual, ...files }))
    writeFileSync(join(folder, `${name}.txt`), text);
  return folder;
}

const simulate = (args, cwd = tempDir()) =>
  spawnChat(["fabric", "simulate", ...args], { cwd, input: "" }).exited;

test("it prints one line of JSON, and writes the completion times beside the config", async () => {
  const folder = folderWith();
  const { status, stdout, stderr } = await simulate([join(folder, "config.txt"), "--json"]);
  expect([status, stderr]).toEqual([0, ""]);
  const ns = 3 * 83 + 4008;
  expect(JSON.parse(stdout)).toMatchObject({
    flows: 1,
    completed: 1,
    meanFctNs: ns,
    maxFctNs: ns,
    pauses: 0,
    peakQueueBytes: 1048,
    linkTransmissions: 8,
  });
  expect(readFileSync(join(folder, "fct.txt"), "utf8")).toBe(
    `0b000001 0b000101 10000 100 2000 2000000005 ${ns} 4327\n`,
  );
});

test("names that are not beside the config are found in the current folder", async () => {
  const folder = folderWith();
  mkdirSync(join(folder, "mix"));
  writeFileSync(join(folder, "mix/config.txt"), usual.config.replace("fct.txt", "mix/fct.txt"));
  expect(await simulate(["mix/config.txt"], folder)).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("1 of 1"),
  });
  expect(readFileSync(join(folder, "mix/fct.txt"), "utf8")).toMatch(/^0b000001 /);
});

test("files may come from Windows, and have comments and notes after their records", async () => {
  const windows = (text) => Buffer.from(`\ufeff# a comment\n\n${text}`.replaceAll("\n", " \r\n"), "utf16le");
  const folder = folderWith({
    config: windows(usual.config),
    topology: windows(`${usual.topology}\nFirst line: the counts`),
    flows: windows(`${usual.flows}1 0 3 100 5 3`),
  });
  const [plain, odd] = await Promise.all(
    [folderWith(), folder].map((each) => loadScenario(join(each, "config.txt"))),
  );
  expect([odd.scenario.topology, odd.scenario.flows]).toEqual([
    plain.scenario.topology,
    plain.scenario.flows,
  ]);
  expect(odd.warnings).toEqual([expect.stringMatching(/flows.txt, line 5: .* announces only 1 flow\./)]);
});

const config = (line) => ({ config: usual.config + line });
const links = (first, second = "1 2 100Gbps 1us 0") => ({ topology: `3 1 2\n2\n${first}\n${second}` });

test.each([
  [/config.txt, line 6: CC_MODE 7 \(TIMELY\) is not supported/, config("CC_MODE 7")],
  [/line 6: The key "BUFER_SIZE" is not supported. Did you mean BUFFER_SIZE\?/, config("BUFER_SIZE 4")],
  [/line 6: L2_ACK_INTERVAL 4 is not supported/, config("L2_ACK_INTERVAL 4")],
  [/line 7: MULTI_RATE 1 is not supported/, config("CC_MODE 3\nMULTI_RATE 1")],
  [/line 6: LINK_DOWN is not supported/, config("LINK_DOWN 5 1 2")],
  [/line 6: EWMA_GAIN must be a number from 0 to 1, not "0,5"/, config("EWMA_GAIN 0,5")],
  [
    /line 7: KMIN_MAP has no value for the rate 100000000000/,
    config("ENABLE_QCN 1\nKMIN_MAP 1 25000000000 100"),
  ],
  [/line 6: There is no file "nope.txt"/, config("FLOW_FILE nope.txt")],
  [/has no TOPOLOGY_FILE line/, { config: "" }],
  [/Switch 2 needs .* for the headroom of its 2 ports/, config("BUFFER_SIZE 0.05")],
  [/topology.txt, line 3: The link's rate must be a rate .*, not "fast"/, links("0 2 fast 1us 0")],
  [
    /topology.txt, line 3: A link's end must be a whole number from 0 to 2, not "3"/,
    links("0 3 100Gbps 1us 0"),
  ],
  [/topology.txt, line 4: Host 0 has a second link/, links("0 2 100Gbps 1us 0", "0 1 100Gbps 1us 0")],
  [/topology.txt, line 3: The file ends before link 2 of 2/, links("0 2 100Gbps 1us 0", "")],
  [/Flow 0 cannot run, because there is no path/, { topology: "3 1 1\n2\n0 2 100Gbps 1us 0" }],
  [/flows.txt, line 1: The number of flows must be .* to 2,000,000/, { flows: "99999999999" }],
  [/flows.txt, line 2: A flow needs 6 values .*, but this line has 5/, { flows: "1\n0 1 3 2000 2" }],
  [/flows.txt, line 2: Node 2 is a switch/, { flows: "1\n0 2 3 100 2000 2" }],
])("a bad file is refused: %s", async (words, files) => {
  const starting = loadScenario(join(folderWith(files), "config.txt")).then(
    ({ scenario }) => new Simulation(scenario, 1),
  );
  await expect(starting).rejects.toMatchObject({ code: "invalid", message: expect.stringMatching(words) });
});

test.each([
  [["incats"], /no file "incats". The built-in scenarios are/],
  [["incast", "--trace", "16"], /no flow 16/],
  [["incast", "--html", "no/such/page.html"], /Cannot write/],
  [["config.txt", "--fct", "flows.txt"], /another of this run's files/],
  [["incast", "--size", "1TiB", "--hosts", "100"], /may have at most 10,000,000,000/],
])("%j is refused before it runs", async (args, words) => {
  expect(await simulate(args, folderWith())).toMatchObject({
    status: 2,
    stdout: "",
    stderr: expect.stringMatching(words),
  });
});

test("a deadlock is named, and the command exits 1", async () => {
  const folder = folderWith({
    ...config("BUFFER_SIZE 1"),
    topology: [
      "10 5 10",
      "5 6 7 8 9",
      ...ring.topology.links.map(({ ends }) => `${ends.join(" ")} 100Gbps 1us 0`),
    ].join("\n"),
    flows: [
      "5",
      ...ring.flows.map(({ source, destination, bytes }) => `${source} ${destination} 3 100 ${bytes} 0`),
    ].join("\n"),
  });
  const { status, stdout, stderr } = await simulate(["config.txt"], folder);
  expect([status, stdout]).toEqual([1, expect.stringContaining("0 of 5")]);
  expect(stderr).toMatch(/PFC deadlock at priority 3\. .*: (\d -> ){5}\d\./);
});

test("a trace tells of queues, marks, pauses, loss, NACKs and repeats", async () => {
  const folder = folderWith({
    ...config(
      "CC_MODE 1\nBUFFER_SIZE 0.5\nERROR_RATE_PER_LINK 0.002\nKMIN_MAP 1 100Gbps 5\nKMAX_MAP 1 100Gbps 50",
    ),
    topology: "4 1 3\n3\n0 3 100Gbps 1us 0\n1 3 100Gbps 1us 0\n2 3 100Gbps 1us 0",
    flows: "2\n0 2 3 100 1000000 0\n1 2 3 100 1000000 0",
  });
  const { status, stdout } = await simulate(["config.txt", "--trace", "1"], folder);
  expect(status).toBe(0);
  expect(stdout.split("\n")[1]).toBe("     0.000us  Packet 0 is sent by host 1.");
  for (const words of [
    "queued at switch 3 for host 2, behind",
    "marked with ECN",
    "host 1 is paused by switch 3",
    "is lost on the link",
    "is NACKed",
    "is sent again",
    "cut its rate",
    "Flow 1 has finished.",
  ])
    expect(stdout.includes(words), words).toBe(true);
});
