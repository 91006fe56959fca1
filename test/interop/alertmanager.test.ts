import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { noProxy } from "../forward/support.js";
import { startHttp } from "../http/support.js";
import { freePort, Program, startNode, tempDir, until } from "../support/cluster.js";
import { codeOf } from "../support/docs.js";

test("Alertmanager, set up as the docs say, reports an alert and its resolution", async () => {
  const node = await startNode();
  const http = await startHttp(node);
  const [dir, address] = [tempDir(), `127.0.0.1:${await freePort()}`];
  const { token } = await node.call("token.create", { sendOnly: true, to: ["#alerts"] });
  writeFileSync(join(dir, "rdma-chat-token"), `${token}\n`);
  const [receivers] = codeOf("http.md").get("Alertmanager and Grafana");
  const route = "route: { receiver: chat, group_wait: 100ms, group_interval: 1s }";
  writeFileSync(
    join(dir, "config.yml"),
    `${route}\n${receivers.replace("127.0.0.1:2586", http.address).replace("/etc/prometheus", dir)}`,
  );
  const flags = [
    `--config.file=${dir}/config.yml`,
    `--storage.path=${dir}`,
    `--web.listen-address=${address}`,
  ];
  new Program("prometheus-alertmanager", [...flags, "--cluster.listen-address="], { env: noProxy });

  const alert = {
    labels: { alertname: "GpuHot", instance: "gpu07", severity: "critical", rack: "4" },
    annotations: { summary: "GPU 3 is at 97 °C.", description: "Drain the node." },
    startsAt: new Date(Date.now() - 3_600_000),
  };
  const post = (changes) =>
    until(async () => {
      const request = {
        method: "POST",
        headers: { "content-type": "application/json" },
        body: JSON.stringify([{ ...alert, ...changes }]),
      };
      return (await fetch(`http://${address}/api/v2/alerts`, request)).ok;
    });
  await post({});
  expect(await until(async () => (await node.history("#alerts"))[0])).toMatchObject({
    level: "error",
    title: "Firing: GpuHot",
    text: "GpuHot on gpu07 is firing: GPU 3 is at 97 °C.\n  Drain the node.\n  rack=4",
  });
  await post({ endsAt: new Date() });
  expect(await until(async () => (await node.history("#alerts"))[1])).toMatchObject({
    level: "info",
    title: "Resolved: GpuHot",
    text: expect.stringMatching(/^GpuHot on gpu07 is resolved after 1h/),
  });
});
