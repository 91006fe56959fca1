import { join } from "node:path";
import { expect } from "vitest";
import { DISK_FOLDER, makeDisk } from "../../lab/disk.js";
import { startLab } from "../../lab/lab.js";
import type { Message } from "../../src/protocol/model/message.js";
import { cleanUp, tempDir } from "../support/cleanup.js";
import { labOnly } from "../support/lab.js";
import { LabNode, labPatienceMs } from "../support/lab-cluster.js";
import { until } from "../support/until.js";
import { Ledger } from "./power-cut/ledger.js";

const cuts = Number(process.env.RDMA_LAB_POWER_CUTS || 4);
const KiB = 1024;
const retainBytes = 1024 * KiB;
const canary = `${DISK_FOLDER}/never-synced`;

/** Says what happens between one boot and its cut. Eight boots cover every combination. */
const planOf = (boot: number) => ({
  inCheckpoint: boot % 2 === 1,
  prunes: boot % 4 >= 2,
  /** An eager kernel leaves part of the unsynced data on disk, and a lazy one leaves none. */
  eager: [1, 2, 4, 7].includes(boot % 8),
});
type Plan = ReturnType<typeof planOf>;

/** Boots a guest of this test's own, so that the shared lab is left alone. */
async function powerOn(disk: string, { prunes, eager }: Plan) {
  const lab = await startLab({ guests: 1, disk });
  cleanUp(lab.stop);
  const [guest] = lab.guests;
  const [name, value] = eager ? ["dirty_background_bytes", 64 * KiB] : ["dirty_writeback_centisecs", 0];
  await guest.run(`echo ${value} >/proc/sys/vm/${name}`);
  const args = ["--state-dir", `${DISK_FOLDER}/state`];
  if (prunes) args.push("--retain-size", `${retainBytes / KiB}KiB`);
  const node = await new LabNode(guest, { transport: "tcp", args }).start();
  async function cutPower() {
    await lab.stop();
    // This ends the forwarded sockets on the host. Its clean-up on the guest fails, because the guest is gone.
    await guest.closeScope().catch(() => {});
  }
  return { node, cutPower };
}

/** Compares what the daemon has with what it acknowledged, and then repeats the unanswered sends. */
async function checkAndRetry(node: LabNode, ledgers: Ledger[], mayPrune: boolean, allFiles: boolean) {
  const status = await node.call("status", {});
  expect(status).toMatchObject({ warnings: [], gaps: [], store: { error: null } });
  const client = await node.connect();
  const retries = [];
  for (const ledger of ledgers) {
    const history = (await node.history(ledger.load.room)).filter(({ deleted }) => !deleted);
    const stored = ledger.check(history, mayPrune);
    await ledger.checkFiles(client, history, allFiles);
    retries.push(() => ledger.retry(client, stored));
  }
  // Missing messages count as pruned only if they are the oldest in all rooms, and the store is still well filled.
  const prunedUntil = Math.max(...ledgers.map((ledger) => ledger.prunedUntil));
  expect(prunedUntil).toBeLessThan(Math.min(...ledgers.map((ledger) => ledger.keptSince)));
  if (prunedUntil > 0) expect(status.store.bytes).toBeGreaterThan(retainBytes / 2);
  for (const retry of retries) await retry();
}

/** Keeps all rooms busy, and cuts the power once `isTime` holds and, if so planned, a checkpoint is running. */
async function sendAndCut({ node, cutPower }, ledgers: Ledger[], plan: Plan, isTime: () => boolean) {
  const { pid } = await node.call("status", {});
  const clients = await Promise.all(ledgers.map(() => node.connect()));
  // A subscriber also sees ids that are not on disk yet, and those must not be used again either.
  const seen: Message[] = [];
  const stopReading = new AbortController();
  const { signal } = stopReading;
  const subscription = await clients[0].subscribe({ to: ledgers[0].load.room, present: false, signal });
  const reading = (async () => {
    for await (const message of subscription) seen.push(message);
  })().catch(() => {});

  const script = `bash test/lab/power-cut/stop-in-checkpoint.sh ${pid}`;
  const watcher = plan.inCheckpoint ? await node.guest.spawn(script) : null;
  const sending = ledgers.map((ledger, index) => ledger.sendUntilCut(clients[index]));
  async function waitForMoment() {
    await until(() => seen.length > 0 && isTime(), "enough acknowledgements", labPatienceMs);
    watcher?.write("\n");
    await watcher?.waitFor("stopped");
  }
  await Promise.race([waitForMoment(), Promise.race(sending).then(([error]) => Promise.reject(error))]);
  await cutPower();

  for (const error of (await Promise.all(sending)).flat()) expect(error).toMatchObject({ code: "no_daemon" });
  stopReading.abort();
  await reading;
  for (const message of seen) ledgers[0].noteId(message);
}

const timeout = (cuts + 1) * 600_000;

labOnly("what was acknowledged survives power cuts, once and in order", { timeout }, async () => {
  const disk = join(tempDir(), "disk.img");
  makeDisk(disk, 512);
  const keysById = new Map<string, string>();
  const short = new Ledger({ room: "#short", window: 8, textBytes: 100 }, keysById);
  const long = new Ledger({ room: "#long", window: 2, textBytes: 16 * KiB }, keysById);
  const files = new Ledger({ room: "#files", window: 1, textBytes: 100, fileBytes: 40 * KiB }, keysById);
  const ledgers = [short, long, files];

  for (let boot = 0; ; boot++) {
    const plan = planOf(boot);
    const previous = planOf(Math.max(0, boot - 1));
    const machine = await powerOn(disk, plan);
    const { node } = machine;
    // If a cut kept what was never synced, the rest of this test would prove nothing.
    if (!previous.eager) expect(await node.guest.run(`cat ${canary} || true`)).toBe("");
    // The daemon prunes as it starts, and the history has to hold still while it is checked.
    const fits = async () => (await node.call("status", {})).store.bytes <= retainBytes;
    if (plan.prunes) await until(fits, "the end of pruning", labPatienceMs);
    await checkAndRetry(node, ledgers, plan.prunes || previous.prunes, boot === cuts);
    if (boot === cuts) {
      // This time no send is unanswered, so each one that was repeated must be there once.
      if (plan.prunes) await until(fits, "the end of pruning", labPatienceMs);
      await checkAndRetry(node, ledgers, plan.prunes, false);
      break;
    }

    await node.guest.run(`rm -f ${canary}; echo kept >${canary}`);
    // A delete soon leads to a checkpoint, and the next may be long in coming, so that cut needs few sends first.
    const longSends = plan.prunes ? retainBytes / long.load.textBytes : 10;
    const more = plan.inCheckpoint ? [10, 1, 1] : [50, longSends, 3 + (boot % 5)];
    const targets = ledgers.map(({ counts }, index) => counts.acknowledged + more[index]);
    const isTime = () => ledgers.every(({ counts }, index) => counts.acknowledged >= targets[index]);
    await sendAndCut(machine, ledgers, plan, isTime);
  }

  if (cuts > 2) expect(long.counts.pruned).toBeGreaterThan(0);
  console.table(Object.fromEntries(ledgers.map(({ load, counts }) => [load.room, counts])));
});
