export const payloadBytes = 64;

const digits = 9;
const prefix = "step ";

const endings = Array.from({ length: 512 }, (_, rank) =>
  ` done on rank ${rank}, all-reduce took ${rank % 97} ms`.padEnd(payloadBytes - prefix.length - digits - 1),
);

/** Like a job's log: ordinary words, and a number that the search index has never seen. */
export function payload(step: number, wantsAnswer: boolean): string {
  return `${prefix}${10 ** (digits - 1) + step}${endings[step % endings.length]}${wantsAnswer ? "?" : "."}`;
}

export const stepOf = (text: string) =>
  Number(text.slice(prefix.length, prefix.length + digits)) - 10 ** (digits - 1);
export const wantsAnswer = (text: string) => text.endsWith("?");
