/** How much work a run does. */
export interface Plan {
  rounds: number;
  /** The number of messages in the large store. Every other count follows from it. */
  messages: number;
  /** The number of links of the idle daemon. The fan-out rows use half as many. */
  links: number;
}

export const fullPlan: Plan = { rounds: 5, messages: 1_000_000, links: 64 };

/** Scales a count from the full plan to this one. */
export function scaled({ messages }: Plan, full: number): number {
  return Math.max(10, Math.round((full * messages) / fullPlan.messages));
}

/** Measures every side once a round. A different side goes first each time, so none always follows another. */
export async function interleave<T>(
  rounds: number,
  sides: { [Side in keyof T]: () => Promise<T[Side]> },
): Promise<{ [Side in keyof T]: T[Side][] }> {
  const names = Object.keys(sides) as (keyof T)[];
  const results = {} as { [Side in keyof T]: T[Side][] };
  for (const name of names) results[name] = [];
  for (let round = 0; round < rounds; round++) {
    const first = round % names.length;
    for (const name of [...names.slice(first), ...names.slice(0, first)]) {
      results[name].push(await sides[name]());
    }
  }
  return results;
}

export function pluck<T, K extends keyof T>(results: T[], key: K): T[K][] {
  return results.map((result) => result[key]);
}
