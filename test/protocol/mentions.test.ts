import { expect, test } from "vitest";
import { mentionPattern } from "../../src/protocol/model/attention.js";
import { canRead, parseAddress } from "../../src/protocol/model/visibility.js";
import { nearest } from "../../src/text/nearest.js";

test.each([
  [
    "ana",
    ["@ana请看一下", "请ana看", "@anaさん", "@ana님", "thanks, Ana.", "ana: hi", "ana@node2", "@ana... hi"],
    ["@ana.lee please look", "banana", "ana-b", "/home/ana", "ana.log", "anaïs", "ana2"],
  ],
  ["ana.lee", ["@ana.lee please look"], ["@ana", "@anaxlee"]],
  ["cy@ad.example", ["@cy", "cy: hi", "@cy@ad.example", "cy@ad.example."], ["cy@other.example", "@cyd"]],
  ["AD\\cy", ["@cy", "@AD\\cy"], ["OTHER\\cy", "ad"]],
  ["李明", ["请@李明看一下", "李明: hi"], ["行李明天到"]],
])("the mentions of %s", (user, mentions, others) => {
  expect([...mentions, ...others].filter((text) => mentionPattern(user).test(text))).toEqual(mentions);
});

test.each(["team:blue", "ops", "@ed fox", "team:blue@node1", ""])(
  "a stored target of %j is for nobody",
  (to) => {
    for (const user of ["sender", "ed fox", "other"])
      expect(canRead(parseAddress({ from: "sender@node1", to }), { user, node: "node1" })).toBe(false);
  },
);

test.each([
  ["jion", "join"],
  ["SEND", "send"],
  ["hist", "history"],
  ["ignore", undefined],
  ["clear", undefined],
  ["search", undefined],
  ["storage17", undefined],
  ["", undefined],
])("%j is taken for %s", (word, likely) => {
  expect(nearest(word, ["join", "part", "send", "history", "gpu01"])).toBe(likely);
});
