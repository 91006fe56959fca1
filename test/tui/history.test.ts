import { expect, test } from "vitest";
import { startCluster, startNode, type TestNode } from "../support/cluster.js";
import { keys, openUi } from "../support/terminal.js";

function fill(node: TestNode, to: string, count: number, text = (at: number) => `line ${at}.`) {
  return Promise.all(Array.from({ length: count }, (_, at) => node.send(to, text(at + 1))));
}

/** Numbered lines would be one run. */
const env = { RDMA_CHAT_COLLAPSE: "off" };

const numbersOn = (text: string) => [...text.matchAll(/line (\d+)\./g)].map(([, number]) => Number(number));

test("paging reaches the first message with no gap, and comes back", async () => {
  const node = await startNode();
  await fill(node, "#general", 400);
  const ui = await openUi(node, { rows: 40, env });
  await ui.see("line 400.");
  const step = numbersOn(ui.screen.text).length - 2;
  for (let top = numbersOn(ui.screen.text)[0]; top > 1; top = numbersOn(ui.screen.text)[0]) {
    ui.write(keys.pageUp);
    // Until an older page has come, the view may stop short.
    await ui.see(({ text }) => numbersOn(text)[0] === Math.max(1, top - step));
    const numbers = numbersOn(ui.screen.text);
    expect(numbers).toEqual(numbers.map((_, at) => numbers[0] + at));
    expect(numbers).toContain(top);
  }
  ui.write(keys.escape);
  await ui.see("line 400.");
  ui.write(keys.altHome);
  await ui.see(/── \w+ \d+ \w+ \d{4} ─+\n.*line 1\./);
});

test("new messages do not move a scrolled view, which survives a visit elsewhere", async () => {
  const [a, b] = (await startCluster(2, { names: ["a", "a-much-longer-name"] })).nodes;
  await fill(a, "#general", 60);
  const ui = await openUi(a, { columns: 130, env });
  await ui.see("line 60.");
  ui.write(keys.pageUp);
  await ui.see("↓ more");
  await ui.seeNo("line 60.");
  const transcript = () => ui.screen.lines.slice(1, -2).map((line) => line.slice(22, 100));
  const before = transcript();
  await fill(b, "#general", 300, (at) => `news ${at}.`);
  await ui.see("↓ 300 new");
  expect(transcript()).toEqual(before);
  await ui.enter("/join #ops");
  await ui.see("#ops>");
  ui.write(keys.alt("1"));
  await ui.see(({ text }) => numbersOn(text)[0] === numbersOn(before[0])[0]);
  ui.write(keys.altEnd);
  await ui.see("news 300.", /↑ 300 unread/);
  ui.write(keys.alt("u"));
  await ui.see(/line 60\..*\n.*── unread.*\n.*news 1\./);
});

test("search finds a message in another room, and jumps to it among its neighbours", async () => {
  const node = await startNode();
  await fill(node, "#ops", 300, (at) => `line ${at}.${at % 100 === 40 ? " the Switch is hot" : ""}`);
  const ui = await openUi(node, { env });
  await ui.enter("/search nonesuch");
  await ui.see("No message has all of those words.");
  await ui.enter("/search switch hot");
  await ui.see("3 hits", /›.*#ops.*line 240\./);
  ui.write(keys.up);
  await ui.see(/›.*line 140\./);
  ui.write(keys.enter);
  await ui.see(/line 139\.\n.*line 140\. the Switch is hot\n.*line 141\./, "#ops>");
});

test("a late message takes its place in the shared order, and is pointed out", async () => {
  const [a, b] = (await startCluster(2, { topology: "none" })).nodes;
  await b.send("#general", "written while cut off");
  await fill(a, "#general", 100);
  const ui = await openUi(a, { env });
  await ui.see("line 100.");
  a.setPeers([b]);
  await a.reload();
  await ui.see("A late message from node2");
  expect(ui.screen.text).not.toContain("cut off");
  ui.write(keys.alt("u"));
  await ui.see(/written while cut off\n.*line 1\./);
});

test("messages of a megabyte fold, and leave the rest of the conversation in reach", async () => {
  const node = await startNode();
  await node.send("#general", "before them");
  await fill(node, "#general", 6, () => "語 and a log line\n".repeat(50_000).trim());
  const ui = await openUi(node, { rows: 70, env });
  await ui.see("before them", "… 49,992 more lines");
});
