// The program that does one host's tasks. The agent starts it, and replaces it after a step fails or hangs.
import { rmSync } from "node:fs";
import { codeOf, messageOf } from "../../errors.js";
import { resolveRoute } from "../../rdma/index.js";
import { reservePort } from "../../reserve-port.js";
import { continueDoctor, describeAdapters, multicastObstacle, startDoctor } from "./devices.js";
import { perftestVersion, runPerftest, servePerftest } from "./perftest.js";
import { ScratchDaemon } from "./scratch-daemon.js";
import { measureBandwidth, measureLatency, serveBandwidth, serveLatency } from "./speed.js";
import { type Params, type Request, type Result, type Serving, type TaskName, tasks } from "./tasks.js";
import {
  checkConnect,
  checkMessages,
  checkRping,
  serveConnect,
  serveMessages,
  serveRping,
} from "./traffic.js";

type WorkerTask = Exclude<TaskName, "hello" | "reset">;

const folder = process.argv[2] as string;
const daemon = new ScratchDaemon(folder);
const services = {
  connect: serveConnect,
  messages: serveMessages,
  rping: serveRping,
  latency: serveLatency,
  bandwidth: serveBandwidth,
};
let served: Promise<unknown> = Promise.resolve();

function remember({ done }: Serving): null {
  served = done;
  // The task `served` reports the failure.
  done.catch(() => {});
  return null;
}

const handlers: { [T in WorkerTask]: (params: Params<T>) => Promise<Result<T>> } = {
  adapters: describeAdapters,
  doctor: startDoctor,
  selfChecks: continueDoctor,
  route: resolveRoute,
  // The port is tried over TCP, whose numbers iWARP shares.
  freePort: async ({ address }) => (await reservePort(address)).port,
  serve: (params) => services[params.service](params).then(remember),
  served: () => served.then(() => null),
  connect: checkConnect,
  messages: checkMessages,
  rping: checkRping,
  latency: measureLatency,
  bandwidth: measureBandwidth,
  perftestVersion,
  perftestServe: (params) => servePerftest(params).then(remember),
  perftest: runPerftest,
  multicastObstacle,
  startDaemon: (params) => daemon.start(params).then(() => null),
  link: () => daemon.link(),
  sendSample: (params) => daemon.sendSample(params),
  checkSample: (params) => daemon.checkSample(params),
  stopDaemon: () => daemon.stop().then(() => null),
};

async function perform<T extends WorkerTask>(task: T, params: unknown): Promise<Result<T>> {
  return handlers[task](tasks[task].params.parse(params) as Params<T>);
}

/** Adds what a developer needs to find the failed call, as in `[EIO, status 12]`. */
function describeError(error: unknown): string {
  const { syscall, errno, status } = Object(error) as Record<string, unknown>;
  const marks = [codeOf(error), syscall, errno && `errno ${errno}`, status && `status ${status}`].filter(
    Boolean,
  );
  return messageOf(error) + (marks.length > 0 ? ` [${marks.join(", ")}]` : "");
}

process.on("message", ({ id, task, params }: Request) => {
  perform(task as WorkerTask, params)
    .then(
      (result) => ({ id, result }),
      (error) => ({ id, error: describeError(error) }),
    )
    .then((answer) => process.send?.(answer, () => {}));
});

/** The agent normally kills this process. If the agent was killed itself, the cleaning is done here. */
async function cleanUp(): Promise<void> {
  try {
    await daemon.stop();
    rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  } finally {
    process.kill(-process.pid, "SIGKILL");
  }
}
if (process.connected) process.on("disconnect", cleanUp);
else await cleanUp();
