import { expect, test } from "vitest";
import { declaredFieldsOf, expectNamesKept, fieldsOf, metricsOf } from "./names.js";

test("the comparison allows a new name, and reports a removed one", () => {
  expect(() => expectNamesKept(["id"], ["id", "order"])).not.toThrow();
  expect(() => expectNamesKept(["id", "text"], ["id", "body"])).toThrow(/text/);
});

test("the comparison fails when no names were found in the release", () => {
  expect(() => expectNamesKept([], ["id"])).toThrow(/number of names/);
});

test("fields are found inside objects and lists, in values and in schemas", () => {
  const paths = ["x.list", "x.list[].name", "x.error"];
  expect(fieldsOf({ list: [{ name: "a" }], error: null }, "x")).toEqual(paths);
  const list = { anyOf: [{ items: { properties: { name: {} } } }] };
  expect(declaredFieldsOf({ properties: { list, error: {} } }, "x")).toEqual(paths);
});

test("metrics are found with their types and labels", () => {
  const page = '# HELP up Whether it is up.\n# TYPE up gauge\nup{peer="a",port="1"} 1\n';
  expect(metricsOf(page)).toEqual(["up gauge", "up", "up{peer}", "up{port}"]);
});
