// Makes a seeded random sequence of calls, sensible or not, and then closes what it made.
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import * as rdma from "rdma-chat/rdma";

const JUNK = [undefined, null, -1, 0, 0.5, Number.NaN, 2 ** 53, "", {}, [], -1n, true];

let host;
let state;
const below = (limit) => {
  state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
  return Math.floor((state / 2 ** 32) * limit);
};
const oneOf = (list) => list[below(list.length)];
const mostly = (value) => (below(12) === 0 ? oneOf(JUNK) : value);
const data = () => Buffer.alloc(oneOf([0, 1, 56, 200, 1024, 5000, 40_000]));
const depths = () => ({ sendDepth: mostly(1 + below(4)), receiveDepth: mostly(1 + below(4)) });

const made = { servers: [], sockets: [], requests: [], pairs: [], regions: [] };
let tally;
let finishing = false;

/** Mostly a recent object, since old ones tend to be closed. */
const some = (kind) => (below(5) === 0 ? oneOf(made[kind]) : oneOf(made[kind].slice(-4)));
const end = (object) => (object.destroy ?? object.close ?? object.reject ?? object.deregister).call(object);

function keep(kind, object) {
  made[kind].push(object);
  if (kind === "pairs") tally.pairs++;
  object.on?.("error", refused);
  // Calls from inside callbacks are the ones that free things under the addon's feet.
  for (const event of ["connection", "request", "connect", "data", "end", "close"])
    object.on?.(event, mayStep);
  if (kind === "sockets") object.on("data", (chunk) => (tally.bytes += chunk.length));
  if (finishing) end(object);
  return object;
}

function refused(error) {
  tally.errors++;
  // Node's streams have their own errors for misuse, with codes of their own.
  if (!(error instanceof rdma.RdmaError) && !/^ERR_STREAM_/.test(error.code)) throw error;
}

function portOf(kind) {
  return oneOf(
    made.servers.filter(
      (server) => server.listening && server instanceof rdma.Server === (kind === "stream"),
    ),
  )?.address().port;
}

const counted = (promise) => promise?.then(() => tally.operations++);
const accepted = (socket) => keep("sockets", socket) && tally.sockets++;
const answer = async (request) =>
  keep("pairs", await request.accept({ ...depths(), privateData: mostly("yes") }));

async function transfer(operation) {
  const pair = some("pairs");
  if (!pair?.register) return;
  const local = below(3) ? keep("regions", pair.register(256)) : mostly(some("regions"));
  await counted(
    pair[operation](local, mostly(some("regions")), mostly({ offset: mostly(below(9)), length: mostly(64) })),
  );
}

const actions = [
  [
    2,
    () =>
      keep("servers", rdma.createServer(mostly({ ringSizeBytes: mostly(8192) }), accepted)).listen(0, host),
  ],
  [
    2,
    () => {
      const onRequest = (request) => keep("requests", request) && below(4) && answer(request).catch(refused);
      keep("servers", rdma.createListener(onRequest, mostly({ tos: mostly(0) }))).listen(0, host);
    },
  ],
  [1, () => some("servers")?.listen(mostly(0), host)],
  [2, () => some("servers")?.[oneOf(["close", "ref", "unref", "address"])]()],
  [
    6,
    () => {
      const port = portOf(below(8) ? "stream" : "plain");
      keep(
        "sockets",
        rdma.connect(
          mostly({ host, port, ringSizeBytes: mostly(8192), timeoutMs: oneOf([1, 20_000, 20_000]) }),
        ),
      );
    },
  ],
  [10, () => some("sockets")?.write(data())],
  [
    8,
    () =>
      some("sockets")?.[
        oneOf(["end", "destroy", "pause", "resume", "read", "cork", "uncork", "unref", "address"])
      ](),
  ],
  [1, () => some("sockets")?.setTimeout(mostly(1), mayStep)],
  [
    5,
    async () => {
      const to = { host, port: portOf(below(8) ? "plain" : "stream"), timeoutMs: 20_000 };
      const signal = below(6) ? mostly(undefined) : AbortSignal.timeout(below(20));
      keep("pairs", await rdma.openConnection(mostly({ ...to, ...depths(), signal })));
    },
  ],
  [2, () => some("requests") && answer(some("requests"))],
  [1, () => some("requests")?.reject(mostly(data()))],
  [2, () => keep("pairs", oneOf([rdma.createQueuePair, rdma.createDatagramQueuePair])(mostly(depths())))],
  [2, () => some("pairs")?.connect?.(mostly(some("pairs").local), mostly({ mtu: mostly(512) }))],
  [
    1,
    async () =>
      keep("pairs", await rdma.joinMulticast(mostly({ group: "239.255.74.98", localAddress: host }))),
  ],
  [8, () => counted(some("pairs")?.send(mostly(data()), mostly(some("pairs").local)))],
  [6, () => some("pairs")?.receive().then(mayStep)],
  [3, () => some("pairs")?.[oneOf(["close", "destroy", "ref", "unref"])]()],
  [
    3,
    () => {
      const region = some("pairs")?.register?.(
        mostly(4096),
        mostly({ remoteRead: true, remoteWrite: below(4) > 0 }),
      );
      if (region) keep("regions", region);
    },
  ],
  [2, () => transfer("read")],
  [2, () => transfer("write")],
  [2, () => some("regions")?.deregister()],
  [1, () => some("regions")?.buffer.fill(1)],
].flatMap(([weight, action]) => Array(weight).fill(action));

function step() {
  if (!finishing) (async () => oneOf(actions)())().catch(refused);
}

function mayStep() {
  if (below(3) === 0) step();
}

/** Every connection goes to `address`, this host's own. Resolves with how much has happened. */
export async function callAtRandom(address, seed, steps) {
  [host, state, finishing] = [address, seed, false];
  tally = { sockets: 0, pairs: 0, bytes: 0, operations: 0, errors: 0 };
  for (let count = 0; count < steps; count++) {
    step();
    if (below(2) === 0) await (below(8) ? nextTurn() : sleep(2));
  }
  finishing = true;
  for (const objects of Object.values(made)) objects.splice(0).forEach(end);
  return tally;
}
