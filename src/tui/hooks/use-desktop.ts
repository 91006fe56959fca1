import { useEffect } from "react";
import { plural } from "../../text/plural.js";
import { unreadTotals } from "../state/conversations.js";
import type { Model } from "../state/model.js";
import type { State } from "../state/state.js";
import {
  type Desktop,
  desktopOf,
  notificationSequence,
  restoreTitle,
  saveTitle,
  titleSequence,
} from "../text/desktop.js";
import { useModel } from "./use-model.js";

const pauseMs = { notification: 5000, title: 1000 };

/** Ink's stream would put cursor movements inside a sequence, to pin the widths of its characters. */
const write = (sequence: string) => void process.stdout.write(sequence);

/** Runs a job at once, or at the end of the pause that follows its last run. The job returns whether it did anything. */
function throttled(ms: number, job: () => boolean): { request(): void; stop(): void } {
  let timer: NodeJS.Timeout | undefined;
  const run = () => {
    timer = job() ? setTimeout(run, ms).unref() : undefined;
  };
  return { request: () => void (timer ?? run()), stop: () => clearTimeout(timer) };
}

/** What comes during the pause after a notification becomes one more, with the newest text and a count. */
function followMentions(model: Model, desktop: Desktop): () => void {
  let waiting: { title: string; text: string; others: number } | undefined;
  const throttle = throttled(pauseMs.notification, () => {
    const next = waiting;
    waiting = undefined;
    if (!next || !model.state.notifying) return false;
    const others = next.others > 0 ? ` (and ${plural(next.others, "other")})` : "";
    write(notificationSequence(desktop, next.title + others, next.text));
    return true;
  });
  const stopListening = model.onEffect((effect) => {
    if (effect.type !== "notify") return;
    waiting = { ...effect, others: waiting ? waiting.others + 1 : 0 };
    throttle.request();
  });
  return () => {
    stopListening();
    throttle.stop();
  };
}

function titleOf(state: State): string {
  const { unread, mentions } = unreadTotals(state);
  const count = unread > 0 ? `(${unread})${mentions > 0 ? ` @${mentions}` : ""} ` : "";
  return `${count}${state.current} - rdma-chat`;
}

function followTitle(model: Model): () => void {
  let shown: string | null = null;
  const show = (title: string | null) => {
    if (title === shown) return false;
    write(title === null ? restoreTitle : (shown === null ? saveTitle : "") + titleSequence(title));
    shown = title;
    return true;
  };
  const throttle = throttled(pauseMs.title, () => show(model.state.notifying ? titleOf(model.state) : null));
  const stopListening = model.onChange(throttle.request);
  // While the program was stopped, the shell has probably set a title of its own.
  const showAgain = () => void (shown !== null && write(titleSequence(shown)));
  process.on("SIGCONT", showAgain);
  throttle.request();
  return () => {
    process.off("SIGCONT", showAgain);
    stopListening();
    throttle.stop();
    show(null);
  };
}

/** Raises desktop notifications, and keeps the unread count in the window's title. */
export function useDesktop(): void {
  const model = useModel();
  useEffect(() => {
    const desktop = desktopOf(process.env);
    if (!desktop.style) return;
    const stops = [followMentions(model, desktop), followTitle(model)];
    return () => {
      for (const stop of stops) stop();
    };
  }, [model]);
}
