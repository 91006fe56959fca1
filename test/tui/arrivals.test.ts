import fc from "fast-check";
import { afterEach, expect, test, vi } from "vitest";
import { formatOrder } from "../../src/protocol/model/ids.js";
import { UpdateQueue } from "../../src/tui/effects/update-queue.js";
import { arrive } from "../../src/tui/state/arrivals.js";
import { Model } from "../../src/tui/state/model.js";
import { applyLoadedPage, nextLoad } from "../../src/tui/state/scrolling.js";
import { withTimeline } from "../../src/tui/state/state.js";
import { keys } from "../support/terminal.js";
import { cursorAt, frameOf, message, screenOf, stateWith, typed } from "./fixtures.js";

const upTo = (count) => Array.from({ length: count }, (_, at) => message(at + 1));
const orderAt = (stamp) => formatOrder(stamp, "0123456789ab");
const after = (state, ...arrivals) => arrivals.reduce((before, arrival) => arrive(before, arrival)[0], state);

afterEach(() => vi.useRealTimers());

test("messages that arrive in any order are shown in the shared order, with nothing fetched", () => {
  const property = fc.property(fc.uniqueArray(fc.nat(10_000)), (stamps) => {
    const arrivals = stamps.map((stamp, at) => message(at + 1, { order: orderAt(stamp), text: `${stamp}` }));
    const state = after(stateWith([]), ...arrivals);
    expect(state.timeline.messages.map(({ text }) => Number(text))).toEqual(stamps.toSorted((a, b) => a - b));
    expect(nextLoad(state)).toBeNull();
  });
  fc.assert(property, { seed: 6 });
});

test("a message that a page has already brought is not shown twice", () => {
  expect(after(stateWith(upTo(3)), message(3)).timeline.messages).toHaveLength(3);
});

test("a message is pointed out as late only if it sorts well above the end", () => {
  const start = stateWith(upTo(10));
  expect(after(start, message(11, { order: orderAt(85) })).notice).toBeNull();
  expect(screenOf(after(start, message(11, { order: orderAt(25) })))).toMatch(
    /message 2\n.*── unread.*\n.*message 11\n.*message 3\n[\s\S]*A late message from node2/,
  );
});

test.each([
  ["has no order, as from the first release", {}, [message(101, { order: undefined })]],
  ["may belong above what is loaded", { older: true }, [message(101, { order: orderAt(1) })]],
])("a message that %s is fetched", (_, change, arrivals) => {
  const state = after(withTimeline(stateWith(upTo(100)), change), ...arrivals);
  expect(state.timeline.messages).toHaveLength(100);
  expect(nextLoad(state)).toEqual({ at: "newest" });
});

test("a message whose edit came first is fetched, so that its old text is never shown", () => {
  const edited = after(stateWith([]), message(1, { replaces: message(2).id }));
  const page = { messages: [], more: false, cursor: cursorAt(1) };
  const state = after(applyLoadedPage(edited, edited.timeline.epoch, { at: "newest" }, page), message(2));
  expect([state.timeline.messages, nextLoad(state)]).toEqual([[], { at: "newest" }]);
});

test("a flood keeps 1,000 messages, and does not move a view that is scrolled to the oldest", () => {
  const flood = upTo(1500).slice(990);
  const start = stateWith(upTo(990));
  expect(after(start, ...flood).timeline).toMatchObject({ messages: { length: 1000 }, older: true });
  const scrolled = typed(start, ...Array(60).fill(keys.pageUp)).state;
  const transcript = (state) =>
    frameOf(state)
      .slice(2, -2)
      .map((line) => line.split("│")[1]);
  expect(transcript(scrolled)[0]).toMatch(/message 1$/);
  expect(transcript(after(scrolled, ...flood))).toEqual(transcript(scrolled));
});

test("a flood changes the model a few times a second, less often during typing, and loses nothing", () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] });
  const model = new Model(stateWith([]));
  const queue = new UpdateQueue(model);
  let [sent, changes] = [0, 0];
  model.onChange(() => changes++);
  const changesInThreeSeconds = (eachMs = () => {}) => {
    changes = 0;
    for (let ms = 0; ms < 3000; ms++) {
      const arrival = message(++sent);
      queue.push((state) => arrive(state, arrival));
      eachMs();
      vi.advanceTimersByTime(1);
    }
    return changes;
  };
  changesInThreeSeconds();
  expect(changesInThreeSeconds()).toBe(12);
  expect(changesInThreeSeconds(() => sent % 100 === 0 && queue.noteTyping())).toBeLessThanOrEqual(7);
  vi.runAllTimers();
  expect(model.state.conversations[0].messages).toBe(sent);

  queue.push((state) => arrive(state, message(sent + 1)));
  vi.advanceTimersByTime(1);
  expect(model.state.conversations[0].messages).toBe(sent + 1);
});
