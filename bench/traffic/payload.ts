export const payloadBytes = 64;

const digits = 9;
const prefix = "step ";

/** Like a job's log: ordinary words, and a number that the search index has never seen. */
export function payload(step: number, wantsAnswer: boolean): string {
  const number = String(step).padStart(digits, "0");
  const text = `${prefix}${number} done on rank ${step % 512}, all-reduce took ${step % 97} ms`;
  return text.padEnd(payloadBytes - 1) + (wantsAnswer ? "?" : ".");
}

export const stepOf = (text: string) => Number(text.slice(prefix.length, prefix.length + digits));
export const wantsAnswer = (text: string) => text.endsWith("?");
