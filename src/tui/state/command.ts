// What the slash commands share.
import { ChatError } from "../../errors.js";
import { limits } from "../../limits.js";
import { formatBytes } from "../../text/units.js";
import { follow } from "./scrolling.js";
import { type State, type Transition, withTimeline } from "./state.js";

/** `typed` is the whole line, to give back if the daemon refuses it. */
export type Run = (state: State, argument: string, typed: string) => Transition;

export function refuse(text: string): never {
  throw new ChatError("invalid", text);
}

export function requireOnline(state: State): State {
  return state.online
    ? state
    : refuse("The daemon is not connected. Your line is kept, so press Enter when it is back.");
}

export function send(
  state: State,
  to: string,
  text: string,
  typed: string,
  { replace, replyTo }: { replace?: string; replyTo?: string | undefined } = {},
): Transition {
  if (Buffer.byteLength(text) > limits.textBytes) {
    refuse(
      `A message may be at most ${formatBytes(limits.textBytes)}. Use /upload to send a longer text as a file.`,
    );
  }
  const next: State = {
    ...requireOnline(state),
    sending: state.sending + 1,
    view: { name: "chat" },
    editing: null,
    replying: null,
    welcoming: false,
  };
  const caughtUp = to === state.current && !replace ? withTimeline(follow(next), { unread: null }) : next;
  return [caughtUp, { type: "send", to, text, replace, replyTo, typed, typedIn: state.current }];
}
