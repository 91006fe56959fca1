import { readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { counterKinds } from "../../src/fabric/inventory/counter-names.js";
import { startGpuNodes } from "../fabric/gpu-nodes.js";
import { freePort, Program, tempDir } from "../support/cluster.js";

const rulesFile = resolve("packaging/monitoring/prometheus-alerts.yml");
const rules = readFileSync(rulesFile, "utf8");
const dashboard = JSON.parse(readFileSync("packaging/monitoring/grafana-dashboard.json", "utf8"));
const queries = dashboard.panels.flatMap(({ targets }) => targets.map(({ expr }) => expr));

/** JSON is YAML, so promtool reads it. */
async function promtool(command: string, content: object) {
  const file = join(tempDir(), "input.yml");
  writeFileSync(file, JSON.stringify(content));
  const { status, stdout, stderr } = await new Program("promtool", [command, "rules", file]).exited;
  expect(status, stdout + stderr).toBe(0);
}

const port = 'job="rdma",instance="gpu07",device="mlx5_3",port="1"';
const node = 'job="rdma",instance="gpu07"';
const peer = `${node},peer="hub1"`;
/** Half an hour of a node that is well, with a sample each minute. It has an unused port, and a few symbol errors. */
const healthy = {
  [`info{${node}}`]: "1x30",
  [`store_failing{${node}}`]: "0x30",
  [`peer_up{${peer}}`]: "1x30",
  [`peer_rdma{${peer}}`]: "1x30",
  [`peer_up{${node},peer="login1"}`]: "1x30",
  [`peer_rdma{${node},peer="login1"}`]: "0x30",
  [`port_active{${port}}`]: "1x30",
  [`port_active{${node},device="mlx5_9",port="1"}`]: "0x30",
  [`port_rate_bytes_per_second{${port}}`]: "5e10x30",
  [`port_symbol_errors_total{${port}}`]: "0+1x30",
  [`port_link_downs_total{${port}}`]: "4x10 5x20",
};
const faults = {
  RdmaPortDown: { [`port_active{${port}}`]: "1x10 0x20" },
  RdmaPortMissing: { [`port_active{${port}}`]: "1x10 stale" },
  RdmaPortFlapping: { [`port_link_downs_total{${port}}`]: "4x5 5x5 6x5 7x15" },
  RdmaPortRateDropped: { [`port_rate_bytes_per_second{${port}}`]: "5e10x10 2.5e10x20" },
  RdmaCableErrors: { [`port_symbol_errors_total{${port}}`]: "0+60x30" },
  RdmaPacketLoss: { [`port_naks_received_total{${port}}`]: "0+600x30" },
  RdmaRetriesExceeded: { [`port_retries_exceeded_total{${port}}`]: "0x27 1x3" },
  RdmaChatPeerDown: { [`peer_up{${peer}}`]: "1x10 0x20", [`peer_rdma{${peer}}`]: "1x10 0x20" },
  RdmaChatOnTcp: { [`peer_rdma{${peer}}`]: "1x10 0x20" },
  RdmaChatStoreFailing: { [`store_failing{${node}}`]: "0x10 1x20" },
};

test("each fault fires its own alert and no other, and a healthy node fires none", async () => {
  expect(rules.match(/(?<=alert: )\w+/g)).toEqual(Object.keys(faults));
  const tests = [["", {}], ...Object.entries(faults)].map(([name, changes]) => ({
    name: name || "healthy",
    interval: "1m",
    input_series: Object.entries({ ...healthy, ...changes }).map(([series, values]) => ({
      series: `rdma_chat_${series}`,
      values,
    })),
    promql_expr_test: [
      {
        expr: 'count by (alertname) (ALERTS{alertstate="firing"})',
        eval_time: "30m",
        exp_samples: name ? [{ labels: `{alertname="${name}"}`, value: 1 }] : [],
      },
    ],
  }));
  await promtool("test", { rule_files: [rulesFile], tests });
});

test("the dashboard's queries parse", async () => {
  const recorded = queries.map((expr, at) => ({
    record: `panel${at}`,
    expr: expr.replaceAll("$__rate_interval", "5m"),
  }));
  await promtool("check", { groups: [{ name: "dashboard", rules: recorded }] });
});

test("the rules and the dashboard name only metrics that a daemon serves", async () => {
  const address = `127.0.0.1:${await freePort()}`;
  const { cluster, nodes, machines } = await startGpuNodes(1);
  const sources = counterKinds
    .flatMap(({ sources }) => sources.flat())
    .filter((name) => typeof name === "string");
  machines[0].counters("mlx5_0", Object.fromEntries(sources.map((name) => [name, 1])));
  const ethtool = tempDir();
  writeFileSync(join(ethtool, "ethtool"), "#!/bin/sh\nprintf ' %s: 1\\n' rx_global_pause tx_global_pause\n", {
    mode: 0o755,
  });
  const env = { SYSFS_PATH: machines[0].sysfs, PATH: `${ethtool}:${process.env.PATH}` };
  await cluster.add({ peers: nodes, env, args: ["--metrics", address] });
  const named = new Set(`${rules} ${JSON.stringify(dashboard)}`.match(/rdma_chat_\w+/g));
  const unserved = async () => {
    const page = await (await fetch(`http://${address}/metrics`)).text();
    return [...named].filter((name) => !new RegExp(`^${name}[{ ]`, "m").test(page));
  };
  await expect.poll(unserved, { timeout: 30_000 }).toEqual([]);
  expect(named.size).toBeGreaterThan(20);
});
