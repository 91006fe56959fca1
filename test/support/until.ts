import { setTimeout as sleep } from "node:timers/promises";

/** Polls until the condition gives something truthy, and returns that. A throw counts as "not yet". */
export async function until<T>(
  condition: () => T | Promise<T>,
  what = String(condition),
  timeoutMs = 60_000,
): Promise<Exclude<T, false | null | undefined>> {
  const deadline = performance.now() + timeoutMs;
  for (let pauseMs = 5; ; pauseMs = Math.min(100, pauseMs * 1.5)) {
    let cause: unknown;
    try {
      const value = await condition();
      if (value) return value as Exclude<T, false | null | undefined>;
    } catch (error) {
      cause = error;
    }
    if (performance.now() > deadline) throw new Error(`Timed out waiting for ${what}`, { cause });
    await sleep(pauseMs);
  }
}
