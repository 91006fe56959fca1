/**
 * Tells how long each turn of the event loop kept it busy, which is how long an event could have waited.
 * Node's own monitor wakes on a timer. An unreferenced immediate wakes nothing: it runs when the loop turns anyway.
 */
export function watchLoopTurns(onTurn: (busyMs: number) => void): void {
  const { nodeTiming } = performance;
  const busySoFar = () => performance.now() - nodeTiming.idleTime;
  let before = busySoFar();
  const turned = () => {
    const now = busySoFar();
    onTurn(Math.max(0, now - before));
    before = now;
    setImmediate(turned).unref();
  };
  setImmediate(turned).unref();
}
