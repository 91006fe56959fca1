import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { z } from "zod";
import { errorTable } from "../../src/errors.js";
import { methods, notifications } from "../../src/protocol/api/methods.js";
import { positionSchema } from "../../src/protocol/api/position.js";
import * as records from "../../src/protocol/api/results.js";
import { messageSchema } from "../../src/protocol/model/message.js";

const page = new URL("../../docs/api.md", import.meta.url).pathname;
const toJson = (schema) => z.toJSONSchema(schema, { io: "input" });
const named = Object.entries({
  Message: messageSchema,
  Peer: records.peerSchema,
  Conversation: records.conversationSchema,
  Person: records.personSchema,
  Status: records.statusSchema,
  Position: positionSchema,
  PortCounters: records.portCountersSchema,
}).map(([name, schema]) => ({ name, json: toJson(schema) }));

function linkTo({ properties }) {
  const found = named.find(({ json }) => JSON.stringify(json.properties) === JSON.stringify(properties));
  return found && `[${found.name}](#${found.name.toLowerCase()}-record)`;
}

const figure = (number) => number.toLocaleString("en-US");

function typeOf(json) {
  if (json.anyOf) return json.anyOf.map(typeOf).join(" or ");
  if (Array.isArray(json.type)) return json.type.map((type) => typeOf({ ...json, type })).join(" or ");
  if ("const" in json) return `\`${json.const}\``;
  if (json.enum) return json.enum.map((word) => `\`${word}\``).join(", ");
  if (json.format === "date-time") return "ISO 8601 time";
  if (json.type === "array")
    return `list ${json.maxItems ? `(up to ${figure(json.maxItems)} items) ` : ""}of ${typeOf(json.items)}`;
  if (json.maximum < Number.MAX_SAFE_INTEGER)
    return `${json.type} (${json.minimum} to ${figure(json.maximum)})`;
  if (json.maxLength) return `string (up to ${figure(json.maxLength)} characters)`;
  return linkTo(json) ?? json.type;
}

function rowsOf(json, prefix = "") {
  return Object.entries(json.properties ?? {}).flatMap(([key, field]) => {
    const optional = json.required?.includes(key) ? "" : "?";
    const inner = field.items ?? field;
    return [
      `| \`${prefix}${key}${optional}\` | ${typeOf(field)} | ${field.description ?? ""} |`,
      ...(linkTo(inner) ? [] : rowsOf(inner, `${prefix}${key}${field.items ? "[]" : ""}.`)),
    ];
  });
}

function table(title, json) {
  return [`| ${title} | type | notes |`, "| --- | --- | --- |", ...rowsOf(json)].join("\n");
}

function fields(title, schema, sentence, ifEmpty) {
  const json = toJson(schema);
  if (linkTo(json)) return `${sentence} a ${linkTo(json)}.`;
  return rowsOf(json).length > 0 ? table(title, json) : ifEmpty;
}

function reference() {
  return [
    "## Methods",
    "A parameter or field whose name ends in `?` is optional.",
    ...Object.entries(methods).flatMap(([name, { does, params, result }]) => [
      `### ${name}`,
      does,
      fields("parameter", params, "It takes", ""),
      fields("result", result, "It answers with", "It answers with `{}`."),
    ]),
    "## Notifications",
    ...Object.entries(notifications).flatMap(([name, { does, params }]) => [
      `### ${name} notification`,
      does,
      fields("parameter", params, "Its `params` is", ""),
    ]),
    "## Records",
    ...named.flatMap(({ name, json }) => [`### ${name} record`, table("field", json)]),
    "## Errors",
    "On the socket, an error has a numeric `code`, a `message` for people, and its name in `data.name`. A command that meets the error exits with the status in the third column.",
    [
      "| name | code | exit | means |",
      "| --- | --- | --- | --- |",
      ...Object.entries(errorTable).map(
        ([name, { rpc, exit, means }]) => `| \`${name}\` | ${rpc} | ${exit} | ${means} |`,
      ),
    ].join("\n"),
  ].filter(Boolean);
}

test("the API reference says what the schemas say", async () => {
  const [written] = /^.*?-->/s.exec(readFileSync(page, "utf8"));
  await expect(`${[written, ...reference()].join("\n\n")}\n`).toMatchFileSnapshot(page);
});

test("error codes never change", () => {
  const codes = Object.entries(errorTable).map(([name, { rpc, exit }]) => `${name} ${rpc} ${exit}`);
  expect(codes).toEqual(
    expect.arrayContaining([
      ...["parse_error -32700 2", "invalid_request -32600 2", "unknown_method -32601 1", "invalid -32602 2"],
      ...["internal -32603 1", "too_large 1001 2", "unknown_node 1002 2", "ambiguous_target 1003 2"],
      ...["bad_cursor 1004 2", "not_found 1005 1", "forbidden 1006 1", "limit 1007 1", "storage 1008 1"],
      ...["timeout 1009 4", "unreachable 1010 1", "no_daemon 1011 3"],
    ]),
  );
});
