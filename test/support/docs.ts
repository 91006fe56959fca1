import { readFileSync } from "node:fs";

/** The code under each heading of a page. */
export function codeOf(page: string): Map<string, string[]> {
  const sections = readFileSync(new URL(`../../docs/${page}`, import.meta.url), "utf8")
    .split("\n## ")
    .slice(1);
  const blocks = (text: string) =>
    Array.from(text.matchAll(/^```(?:sh|python|ts|yaml)\n(.*?)^```$/gms), ([, code]) => code);
  return new Map(sections.map((text) => [text.split("\n")[0], blocks(text)]));
}
