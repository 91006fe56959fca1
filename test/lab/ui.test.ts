import { writeFileSync } from "node:fs";
import { beforeAll, expect, test } from "vitest";
import { lab, labOnly } from "../support/lab.js";
import { type LabNode, labPatienceMs, startLabCluster } from "../support/lab-cluster.js";
import { pictureOf } from "../support/picture.js";
import { Screen } from "../support/screen.js";
import { keys, openUi, seeOn } from "../support/terminal.js";

let nodes: LabNode[];

beforeAll(async () => {
  nodes = await startLabCluster(Math.min(3, lab.guests.length));
});

test("what is typed into the UI on one guest crosses RDMA, and the answer comes back", async () => {
  const [a, b] = nodes;
  const screen = new Screen(80, 24);
  const see = (sight: string | RegExp) => seeOn(screen, sight, labPatienceMs);
  const ui = await a.guest.spawn(a.command(["open", "#lab"]), {
    tty: { columns: 80, rows: 24 },
    env: { TERM: "xterm-256color" },
  });
  ui.onData((text) => screen.write(text));
  await see(new RegExp(`● ${b.name} +RDMA`));

  ui.write("typed on a guest");
  await see("#lab> typed on a guest");
  ui.write(keys.enter);
  await see("typed on a guest ✓");
  await expect.poll(() => b.texts("#lab")).toEqual(["typed on a guest"]);
  await b.waitForPeer(a, ({ transport }) => transport === "rdma");
  await b.send("#lab", "heard you");
  await see(`@${b.name} heard you`);

  ui.write(keys.f2);
  await see(new RegExp(`${b.name} +0 RDMA ${a.guest.device} `));
  await see(/packets sent [1-9]\S*\/s/);
  ui.write(keys.ctrl("c").repeat(2));
  expect((await ui.exited).status).toBe(0);
});

// `npm run pictures` runs this with RDMA_CHAT_PICTURES set, to make docs/fabric.svg.
labOnly("several accounts and a real rping, in the chat and in the fabric view", async () => {
  const [a, b] = nodes;
  const c = nodes[2] ?? b;
  const addAccounts = `id=2000; for name in oncall healthcheck batch; do id=$((id + 1))
    echo "$name:x:$id:$id::/:/bin/sh" >>/etc/passwd; echo "$name:x:$id:" >>/etc/group; done`;
  await Promise.all(nodes.map(({ guest }) => guest.run(addAccounts)));
  const [oncall, health, batch] = await Promise.all([
    a.connect({ user: "oncall" }),
    b.connect({ user: "healthcheck" }),
    c.connect({ user: "batch" }),
  ]);
  for (const to of ["#fabric", "#jobs"]) await oncall.call("mark", { to, joined: true });
  await Promise.all([health.subscribe(), batch.subscribe()]);
  const ui = await openUi(oncall, { args: ["open", "#fabric"], columns: 124, rows: 17 });

  await ui.enter(`checking ${b.name} before the next job starts`);
  await ui.see("starts ✓");
  const port = a.guest.port + 9;
  const server = await a.guest.spawn(`exec stdbuf -oL rping -s -d -C 2 -p ${port}`);
  await server.waitFor("rdma_listen");
  const pings = await b.guest.run(`rping -c -v -V -C 2 -S 32 -a ${a.guest.address} -p ${port}`);
  await health.send("#fabric", `rping to ${a.name} passed\n${pings.trim()}`);
  const upload = await health.upload([Buffer.from(await b.guest.run("rdma statistic show"))]);
  await health.call("send", { to: "#fabric", file: { upload, name: "counters.txt" } });
  await ui.see("rping to", "[file] counters.txt");
  const progress = await batch.send("#fabric", "sample job: step 1 of 3");
  await batch.send("#fabric", "sample job: step 3 of 3", { replace: progress.id });
  await batch.send("#fabric", "sample job: scratch is nearly full", { level: "warn" });
  await batch.send("#fabric", "oncall: the sample job has finished");
  for (const text of ["queued", "started", "finished"]) await batch.send("#jobs", text);
  await health.send("@oncall", "all checks passed");
  await ui.see("3 of 3 (edited)", "has finished", /#jobs +3/, /@healthcheck +@1/, /RDMA +\d/);
  await ui.enter("thanks, the links look good");
  ui.write(`/ping ${b.name}`);
  await ui.see("look good ✓");
  await ui.seeInput(`/ping ${b.name}`);

  ui.write(keys.ctrl("u") + keys.f2);
  ui.resize(100, 17);
  await ui.see(/RDMA .* [▁-▇]{12}/, "retransmits");
  const folder = process.env.RDMA_CHAT_PICTURES;
  const title = "The fabric view of rdma-chat, on emulated RDMA";
  if (folder) writeFileSync(`${folder}/fabric.svg`, pictureOf(ui.screen, title));
});
