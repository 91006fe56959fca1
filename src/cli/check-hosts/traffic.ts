// Both ends of the exchanges that show whether data crosses a path intact.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { checkHost } from "../../fabric/doctor/check-path.js";
import { createCheckServer } from "../../fabric/doctor/check-protocol.js";
import { acceptFirstClient } from "../../fabric/probes/probe.js";
import { probeRping, RPING } from "../../fabric/probes/rping.js";
import { openConnection } from "../../rdma/index.js";
import { formatDuration } from "../../text/units.js";
import { withTimeout } from "../shared/timeouts.js";
import type { Dial, Finding, Params, Result, Serving } from "./tasks.js";

const largestBytes = 2 ** 20;
/** Each power of two and its neighbours, since inline limits and MTUs lie there. */
const messageSizes = [
  ...new Set(Array.from({ length: 21 }, (_, power) => [2 ** power - 1, 2 ** power, 2 ** power + 1]).flat()),
].filter((size) => size >= 1 && size <= largestBytes);
/** This pins 3 MiB, which fits in the usual memlock limit of 8 MiB. */
const queues = { maxMessageBytes: largestBytes, sendDepth: 1, receiveDepth: 2 };
const rping = { count: 20, sizeBytes: RPING.maxBytes };

/** Resolves when `serve` calls back to say that it is listening, and rejects if it fails before that. */
function whenListening(serve: (onListening: () => void) => Promise<unknown>): Promise<Serving> {
  return new Promise((resolve, reject) => {
    const done = serve(() => queueMicrotask(() => resolve({ done })));
    done.catch(reject);
  });
}

export function serveConnect({ localAddress, port }: Params<"serve">): Promise<Serving> {
  return whenListening((onListening) => {
    const server = createCheckServer(() => server.close());
    return once(server.listen(port, localAddress, onListening), "close");
  });
}

export async function checkConnect(dial: Dial): Promise<Finding[]> {
  const findings: Finding[] = [];
  for await (const finding of checkHost(dial)) findings.push(finding);
  return findings;
}

export function serveMessages({ localAddress, port }: Params<"serve">): Promise<Serving> {
  return whenListening(async (onListening) => {
    const connection = await acceptFirstClient({ ...queues, localAddress, port, onListening });
    for await (const message of connection) {
      // A failed SEND ends the connection, and the loop reports that.
      connection.send(message).catch(() => {});
    }
  });
}

/** SENDs random bytes of each size, and compares what comes back. */
export async function checkMessages(dial: Dial): Promise<Result<"messages">> {
  const connection = await openConnection({ ...dial, ...queues });
  try {
    for (const size of messageSizes) {
      const message = randomBytes(size);
      const fail = (what: string) => new Error(`A message of ${size} bytes ${what}.`);
      const [, echo] = await withTimeout(
        dial.timeoutMs,
        Promise.all([connection.send(message), connection.receive()]),
        () => fail(`did not come back in ${formatDuration(dial.timeoutMs)}`),
      ).catch((error: Error) => {
        if ("code" in error) error.message = `${fail("failed").message} ${error.message}`;
        throw error;
      });
      if (echo === null) throw fail("ended the connection");
      if (!echo.equals(message)) throw fail("came back changed");
    }
    return { count: messageSizes.length, largestBytes };
  } finally {
    connection.destroy();
  }
}

export function serveRping(params: Params<"serve">): Promise<Serving> {
  return whenListening((onListening) => probeRping({ ...params, ...rping, host: null, onListening }));
}

export function checkRping(dial: Dial): Promise<Result<"rping">> {
  return probeRping({ ...dial, ...rping, onListening() {} });
}
