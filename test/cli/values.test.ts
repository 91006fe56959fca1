import { afterAll, expect, test, vi } from "vitest";
import { createFilter } from "../../src/cli/shared/message-filter.js";
import { summarise } from "../../src/cli/shared/round-trips.js";
import { targetOfRecipient } from "../../src/integrations/slurm/job-mail.js";
import { safeName } from "../../src/text/files.js";
import { parseTime } from "../../src/text/times.js";

vi.stubEnv("TZ", "Europe/Berlin");
afterAll(() => vi.unstubAllEnvs());
const now = new Date("2026-12-25T10:00:00Z");

test.each([
  ["90", "2026-12-25T09:58:30.000Z"],
  ["2h ago", "2026-12-25T08:00:00.000Z"],
  ["2 hours ago", "2026-12-25T08:00:00.000Z"],
  ["1h 5m ago", "2026-12-25T08:55:00.000Z"],
  ["1w", "2026-12-18T10:00:00.000Z"],
  ["31536000", "2025-12-25T10:00:00.000Z"],
  ["1798192800", "2026-12-25T10:00:00.000Z"],
  ["1798192800.5", "2026-12-25T10:00:00.500Z"],
  ["20261226", "2026-12-25T23:00:00.000Z"],
  ["9:30", "2026-12-25T08:30:00.000Z"],
  ["today", "2026-12-24T23:00:00.000Z"],
  ["Yesterday", "2026-12-23T23:00:00.000Z"],
  ["2026-07-01", "2026-06-30T22:00:00.000Z"],
  ["2026-12-01 10:00", "2026-12-01T09:00:00.000Z"],
  ["2026-12-01T10:00:00.123Z", "2026-12-01T10:00:00.123Z"],
  ["2026-12-01 10:00:00 +0530", "2026-12-01T04:30:00.000Z"],
  ["2026-12-01T10:00:00,123456789-08:00", "2026-12-01T18:00:00.123Z"],
  ["@1798192800", "2026-12-25T10:00:00.000Z"],
  ["99999d", "1970-01-01T00:00:00.000Z"],
])("the time %s is %s", (text, iso) => {
  expect(parseTime("--since", text, now)).toBe(iso);
});

test.each(["", "01/02/2026", "2026-02-30", "2026-13-01", "25:00", "soon", "@99999999999999999"])(
  "the time %j is refused",
  (text) => expect(() => parseTime("--since", text, now)).toThrow(/--since takes a time/),
);

test.each(["20261340", "26122026", "2026122610", "20261226103000", "1798192800000"])(
  "the number %s is not taken for a duration",
  (text) => expect(() => parseTime("--since", text, now)).toThrow(/2026-12-25.* @1798192800 for a Unix time/),
);

test.each([
  ["résumé 1.pdf", "résumé 1.pdf"],
  ["../../etc/passwd", "passwd"],
  ["C:\\Users\\x\\a.txt", "a.txt"],
  ["..", "_."],
  ["/", "file"],
  [".bashrc", "_bashrc"],
  ["-rf", "_rf"],
  ["a\n\x1b[2J\u202etxt.sh", "a__[2J_txt.sh"],
])("the sender's file name %j is saved as %j", (name, safe) => {
  expect(safeName(name)).toBe(safe);
});

test.each([
  ["alice", "@alice"],
  ["alice@example.org", "@alice"],
  ["alice@Node2", "alice@Node2"],
  ["@alice", "@alice"],
  ["#ops@example.org", "#ops"],
  ["node2:", "node2:"],
])("mail for %s goes to %s", (recipient, target) => {
  expect(targetOfRecipient(recipient, ["node2"])).toBe(target);
});

test("round trips are summarised by nearest rank", () => {
  const samples = Array.from({ length: 200 }, (_, index) => 200 - index);
  expect(summarise(samples)).toEqual({ count: 200, minUs: 1, medianUs: 100, p99Us: 198, maxUs: 200 });
});

test("--from takes a user, a node or both, and never matches the same name in another cluster", () => {
  const local = { from: "alice@node1", text: "", level: "info" };
  const takes = (from) => createFilter({ from: [from] })(local);
  expect(["alice", "@alice", "alice@NODE1", "node1:"].filter(takes)).toHaveLength(4);
  expect(["alic", "node1", "alice@node2", "node2:"].filter(takes)).toEqual([]);
  expect(createFilter({ from: ["alice"] })({ ...local, via: "west" })).toBe(false);
  expect(createFilter({ from: ["alice"], via: "west" })({ ...local, via: "west" })).toBe(true);
});

test("a text that makes --match backtrack does not hang it", () => {
  expect(createFilter({ match: "^(a+)+$" })({ text: `${"a".repeat(64)}!` })).toBe(false);
});
