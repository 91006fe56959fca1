// Two daemons over TCP loopback, against two NATS servers and two Valkey servers.
import { interleave, pluck, scaled } from "../rounds.js";
import { cpuSeconds } from "../setup/resource-usage.js";
import { hasValkey } from "../setup/valkey.js";
import type { Row, Target } from "../table.js";
import { payload } from "../traffic/payload.js";
import type { Route } from "../traffic/route.js";
import { messagesInFlight } from "../traffic/sender.js";
import type { Broker, HostFixtures } from "./fixtures.js";
import { Pair } from "./pair.js";

const names = {
  plain: "a plain send",
  jetstream: "JetStream",
  "jetstream-ids": "JetStream with message ids",
  "core-nats": "core NATS",
  valkey: "Valkey",
};

type Side = keyof typeof names | "ui" | "rpc" | "once" | "lines";
type Sides<T> = Partial<Record<Side, () => Promise<T>>>;

const available = (...brokers: Broker[]) => brokers.filter((broker) => broker !== "valkey" || hasValkey);

/** Runs the rounds. The result makes the row that compares two sides, or none if a side was not there. */
async function measure<T extends Record<string, number>>(rounds: number, sides: Sides<T>) {
  const results: Partial<Record<Side, T[]>> = await interleave(rounds, sides as Required<Sides<T>>);
  return (
    what: string,
    unit: string,
    key: keyof T,
    [side, other]: [Side, (keyof typeof names)?],
    target?: Target,
  ): Row[] => {
    const figures = (name: Side) => pluck(results[name] ?? [], key) as number[];
    if (other && !results[other]) return [];
    const against = other && { against: { name: names[other], values: figures(other) } };
    return [{ what, unit, ours: figures(side), ...against, ...(target && { target }) }];
  };
}

export async function* latencyRows(fixtures: HostFixtures): AsyncIterable<Row> {
  const count = scaled(fixtures.plan, 2000);
  const pair = await Pair.start(fixtures.machine);
  const routes = new Map<Side, Route>([["ui", await pair.routeFor("rdma-chat-ui")]]);
  for (const broker of available("jetstream", "core-nats", "valkey"))
    routes.set(broker, await fixtures.routeThrough(broker));
  const sides: Sides<{ p50: number; p99: number }> = { plain: () => pair.route.sender.latency(count) };
  for (const [side, { sender }] of routes) sides[side] = () => sender.latency(count);
  await measure(2, sides);
  const row = await measure(fixtures.plan.rounds, sides);
  await Promise.all([...routes.values()].map(({ close }) => close()));
  await pair.stop();

  yield* row("one way, p50", "µs", "p50", ["plain", "jetstream"], { atMost: 0.6 });
  yield* row("one way, p50", "µs", "p50", ["plain", "valkey"], { atMost: 0.9 });
  yield* row("one way, p50", "µs", "p50", ["plain", "core-nats"]);
  yield* row("one way, p99", "µs", "p99", ["plain", "jetstream"]);
  yield* row("one way as the UI sends, p50", "µs", "p50", ["ui", "plain"], { atMost: 1.1 });
}

export async function* rateRows(fixtures: HostFixtures): AsyncIterable<Row> {
  const { rounds, messages } = fixtures.plan;
  let count = scaled(fixtures.plan, 20_000);
  const pair = await fixtures.largePair();
  // These have stores of their own, so that the large store holds only what the later rows expect.
  const [keyed, piped] = [await Pair.start(fixtures.machine), await Pair.start(fixtures.machine)];
  const once = await keyed.routeFor("rdma-chat-once");
  const rpc = await piped.routeFor("rdma-chat-rpc");
  const routes = [once, rpc];

  async function timed(servers: { pid: number }[], flood: () => Promise<number>, index = async () => 0) {
    const pids = [process.pid, ...pluck(servers, "pid")];
    const before = cpuSeconds(pids);
    const seconds = await flood();
    const indexSeconds = await index();
    const cpuUs = ((cpuSeconds(pids) - before) * 1e6) / count;
    return { rate: count / seconds, indexSeconds, indexedRate: count / (seconds + indexSeconds), cpuUs };
  }
  const throughPair =
    (through: Pair, { sender }: Route) =>
    () =>
      timed(
        [through.from, through.to],
        () => sender.flood(count),
        () => through.untilIndexed(payload(sender.step, true)),
      );
  const sides: Sides<Awaited<ReturnType<typeof timed>>> = {
    plain: throughPair(pair, pair.route),
    once: throughPair(keyed, once),
    rpc: throughPair(piped, rpc),
    lines: () =>
      timed(
        [],
        () => piped.sendLines(count),
        () => piped.untilIndexed(String(count)),
      ),
  };
  for (const broker of available("jetstream", "jetstream-ids", "valkey")) {
    const [route, servers] = [await fixtures.routeThrough(broker), await fixtures.serversOf(broker)];
    routes.push(route);
    sides[broker] = () => timed(servers, () => route.sender.flood(count));
  }
  await measure(1, sides);
  count = Math.ceil(messages / rounds);
  const row = await measure(rounds, sides);
  await Promise.all(routes.map(({ close }) => close()));
  await Promise.all([keyed.stop(), piped.stop()]);

  const [what, unit] = [`${messagesInFlight} in flight`, "messages/s"];
  yield* row(what, unit, "rate", ["plain", "jetstream"], { atLeast: 3 });
  yield* row(what, unit, "rate", ["plain", "valkey"], { atLeast: 1.2 });
  yield* row(`the index catches up on ${count.toLocaleString("en-US")} afterwards`, "s", "indexSeconds", [
    "plain",
  ]);
  yield* row(`${what}, until indexed too`, unit, "indexedRate", ["plain", "jetstream"]);
  yield* row("CPU for a message, servers, clients and index", "µs", "cpuUs", ["plain", "jetstream"]);
  yield* row(`${what}, one JSON-RPC request each`, unit, "rate", ["rpc", "jetstream"]);
  yield* row(`${what}, each with a once-key`, unit, "rate", ["once", "jetstream-ids"], { atLeast: 2 });
  yield* row("`seq N` into `send --lines --wait`", unit, "rate", ["lines", "jetstream"], { atLeast: 4 });
}
