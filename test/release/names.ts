import { expect } from "vitest";

/** Fails if one of the release's names is gone. New names are allowed. */
export function expectNamesKept(released: Iterable<string>, present: Iterable<string>): void {
  const [wanted, found] = [new Set(released), new Set(present)];
  expect(wanted.size, "the number of names found in the release").toBeGreaterThan(0);
  const missing = [...wanted].filter((name) => !found.has(name));
  expect(missing, "names that the release has and that are missing here").toEqual([]);
}

/** Lists the path of every field in a JSON value, such as `status.listening[].address`. */
export function fieldsOf(value: unknown, path: string): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => fieldsOf(item, `${path}[]`));
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, item]) => [
    `${path}.${key}`,
    ...fieldsOf(item, `${path}.${key}`),
  ]);
}

/** Lists the same paths as `fieldsOf`, for every field that a JSON Schema declares. */
export function declaredFieldsOf(schema, path: string): string[] {
  if (schema.items) return declaredFieldsOf(schema.items, `${path}[]`);
  if (schema.anyOf) return schema.anyOf.flatMap((choice) => declaredFieldsOf(choice, path));
  return Object.entries(schema.properties ?? {}).flatMap(([key, item]) => [
    `${path}.${key}`,
    ...declaredFieldsOf(item, `${path}.${key}`),
  ]);
}

/** Lists each metric of a Prometheus page with its type, and each series with each of its labels. */
export function metricsOf(page: string): string[] {
  return page.split("\n").flatMap((line) => {
    if (line.startsWith("# TYPE ")) return [line.slice("# TYPE ".length)];
    const [name] = /^\w+/.exec(line) ?? [];
    if (!name) return [];
    return [
      name,
      ...Array.from(line.matchAll(/(\w+)="(?:[^"\\]|\\.)*"/g), ([, label]) => `${name}{${label}}`),
    ];
  });
}
