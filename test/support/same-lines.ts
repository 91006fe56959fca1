import { expect } from "vitest";

/** Shows the first difference only: a diff of 100,000 lines would take minutes. */
export function expectSameLines(found: string[], wanted: string[], where: string): void {
  const at = wanted.findIndex((line, index) => line !== found[index]);
  expect(found[at]?.slice(0, 200), `${where}, at line ${at}`).toBe(wanted[at]?.slice(0, 200));
  expect(at, `${where}: the first line that differs`).toBe(-1);
  expect(found.length, `${where}: lines`).toBe(wanted.length);
}
