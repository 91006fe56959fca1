import { Histogram } from "prom-client";

/**
 * Reports how long each turn of the event loop was busy, which is how long an event could have waited.
 * Node's own monitor uses a timer, which would wake an idle daemon. An unreferenced immediate does not:
 * it runs only when the loop turns for some other reason.
 */
export function watchLoopTurns(onTurn: (busyMs: number) => void): void {
  const { nodeTiming } = performance;
  const totalBusyMs = () => performance.now() - nodeTiming.idleTime;
  let previousMs = totalBusyMs();
  const measure = () => {
    const currentMs = totalBusyMs();
    onTurn(Math.max(0, currentMs - previousMs));
    previousMs = currentMs;
    setImmediate(measure).unref();
  };
  setImmediate(measure).unref();
}

/** Starts measuring the event loop, for the rest of the process's life. */
export function startLoopDelayHistogram(): Histogram {
  const histogram = new Histogram({
    name: "rdma_chat_event_loop_delay_seconds",
    help: "How long each turn of the event loop kept other events waiting.",
    buckets: [0.0001, 0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10],
    registers: [],
  });
  watchLoopTurns((busyMs) => histogram.observe(busyMs / 1000));
  return histogram;
}
