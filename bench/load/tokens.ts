// Two linked daemons that hold many users' tokens, against two that hold almost none.
import { execFile } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { type Client, connect } from "../../src/client/index.js";
import { Pair } from "../host/pair.js";
import { interleave, type Plan, pluck, scaled } from "../rounds.js";
import type { Machine } from "../setup/machine.js";
import { percentile, type Row } from "../table.js";
import { connectAs, expectCount } from "./users.js";

const tokensPerUser = 10;
/** A change is followed by a digest within 3 s. After that the link has nothing more to say. */
const settleMs = 4000;
const chatBin = fileURLToPath(new URL("../../../bin/rdma-chat.js", import.meta.url));

/** A pair of daemons, with a connection to each, and one more to the sender's that acts with a token. */
interface Side {
  pair: Pair;
  from: Client;
  to: Client;
  withToken: Client;
}

async function sharedStateOf(client: Client) {
  const { sharedState } = await client.call("status", {});
  if (!sharedState) throw new Error("The daemon keeps no shared state.");
  return sharedState;
}

/** Both sides store as many messages, so that they differ only in their users and tokens. */
async function startSide(machine: Machine, messages: number, users: number): Promise<Side> {
  const pair = await Pair.start(machine);
  const { socket } = pair.from.openToAllUsers();
  const [from, to] = [await connect({ socket }), await connect({ socket: pair.to.socket })];
  for (let user = 0; user < users; user++) {
    const client = await connectAs(user, socket);
    await Promise.all(Array.from({ length: tokensPerUser }, () => client.call("token.create", {})));
    await client.send("#hello", "hello");
    client.close();
  }
  for (let sent = users; sent < messages; sent++) await from.send("#hello", "hello");
  const { token } = await from.call("token.create", {});
  const withToken = await connect({ socket });
  await withToken.call("authenticate", { token });
  await sleep(settleMs);
  expectCount("tokens on the second node", (await sharedStateOf(to)).records, users * tokensPerUser + 1);
  return { pair, from, to, withToken };
}

/** Runs each side `count` times, in strict turns, and returns each side's median in milliseconds. */
async function medians(count: number, sides: [Side, Side], run: (side: Side) => Promise<unknown>) {
  const timed = (side: Side) => async () => {
    const began = performance.now();
    await run(side);
    return performance.now() - began;
  };
  const { many, none } = await interleave(count, { many: timed(sides[0]), none: timed(sides[1]) });
  return { many: percentile(many, 50), none: percentile(none, 50) };
}

export async function* tokenRows(machine: Machine, plan: Plan, only: string[]): AsyncIterable<Row> {
  if (only.length > 0) return;
  const users = scaled(plan, 1000);
  const sides: [Side, Side] = [await startSide(machine, users, users), await startSide(machine, users, 0)];
  const held = `${(users * tokensPerUser).toLocaleString("en-US")} tokens of ${users.toLocaleString("en-US")} users`;
  const command = ({ pair }: Side) =>
    promisify(execFile)(process.execPath, [chatBin, "send", "#ops", "hi"], {
      env: { RDMA_CHAT_SOCKET: pair.from.socket },
    });
  const flood = scaled(plan, 5000);
  const ways: [what: string, count: number, run: (side: Side) => Promise<unknown>][] = [
    ["`rdma-chat send`", scaled(plan, 20), command],
    ["a send on the socket", scaled(plan, 1000), ({ from }) => from.send("#ops", "hi")],
    ["a send with a token", scaled(plan, 1000), ({ withToken }) => withToken.send("#ops", "hi")],
    [`${flood.toLocaleString("en-US")} pipelined sends`, 4, ({ pair }) => pair.flood(flood)],
  ];
  for (const [what, count, run] of ways) {
    await medians(count, sides, run);
    const { rounds } = await interleave(plan.rounds, { rounds: () => medians(count, sides, run) });
    const against = { name: "one token", values: pluck(rounds, "none") };
    yield {
      what: `${held}: ${what}`,
      unit: "ms",
      ours: pluck(rounds, "many"),
      against,
      target: { atMost: 1.1 },
    };
  }

  const [{ from, to }] = sides;
  const sentBodies = async () =>
    (await sharedStateOf(from)).sentBodies + (await sharedStateOf(to)).sentBodies;
  const idleSeconds = scaled(plan, 30);
  const before = await sentBodies();
  await sleep(idleSeconds * 1000);
  const ours = [(await sentBodies()) - before];
  yield {
    what: `${held}: shared state on an idle link in ${idleSeconds} s`,
    unit: "bodies",
    ours,
    target: { atMost: 0 },
  };

  for (const { pair, ...clients } of sides) {
    for (const client of Object.values(clients)) client.close();
    await pair.stop();
  }
}
