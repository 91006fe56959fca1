import { expect, test } from "vitest";
import { jsonOf, notificationOf } from "../../src/integrations/forward/notification.js";
import { Pacer } from "../../src/integrations/forward/pacer.js";

const message = (text, more = {}) => ({
  id: text,
  from: "bot@gpu07",
  to: "#ops",
  level: "info",
  text,
  ...more,
});

/** Plays messages through a pacer, a second at a time, and returns the notifications. */
function play(seconds, arrivalsAt) {
  const pacer = new Pacer();
  const [waiting, sent] = [[], []];
  for (let second = 0; second < seconds; second++) {
    waiting.push(...arrivalsAt(second));
    while (waiting.length > 0) {
      const plan = pacer.plan(waiting, second * 1000, false);
      if ("waitMs" in plan) break;
      sent.push({ second, batch: waiting.splice(0, plan.count) });
      pacer.noteSent(sent.at(-1).batch, second * 1000);
    }
  }
  return sent;
}

test("a few messages go one by one and at once, and 500 become one digest", () => {
  const sizes = (count) =>
    play(60, (second) => Array(second === 0 ? count : 0).fill(message("x"))).map(({ second, batch }) => [
      second,
      batch.length,
    ]);
  expect(sizes(3)).toEqual([
    [0, 1],
    [0, 1],
    [0, 1],
  ]);
  expect(sizes(500)).toEqual([[0, 500]]);
});

test.each([5, 15, 60, 300])(
  "a message every %i s for a day stays within ntfy.sh's 250, and none is lost",
  (everySeconds) => {
    const day = 86_400;
    const sent = play(day + 700, (second) =>
      second < day && second % everySeconds === 0 ? [message("hot")] : [],
    );
    expect(sent.length).toBeLessThanOrEqual(250);
    expect(sent.flatMap(({ batch }) => batch)).toHaveLength(day / everySeconds);
  },
);

test("during a long flood, a person's question is passed on at once, and shown", () => {
  const question = message("are you on it?", { from: "maya@login1", to: "@sam" });
  const sent = play(4000, (second) => [
    message(`hot ${second}`, { level: "error" }),
    ...(second === 3333 ? [question] : []),
  ]);
  const { second, batch } = sent.find(({ batch }) => batch.includes(question));
  expect(second).toBe(3333);
  const { title, body, level } = notificationOf(batch, 4000);
  expect([title, level]).toEqual([`${batch.length} messages`, "error"]);
  expect(body).toMatch(/\[error\] bot@gpu07 in #ops: hot 3333\nmaya@login1: are you on it\?\n… and \d+ more/);
  expect(JSON.parse(jsonOf(batch))).toMatchObject({ title, level, digest: batch.map(({ id }) => id) });
});

test("a long text keeps its start and its end, in whole characters", () => {
  const { body } = notificationOf([message(`failed\n${"界".repeat(10_000)}\nout of memory`)], 4000);
  expect(Buffer.byteLength(body)).toBeLessThanOrEqual(4000);
  expect(body).toMatch(/^failed\n界+…\n界+\nout of memory$/);
});
