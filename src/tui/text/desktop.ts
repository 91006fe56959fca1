// The escape sequences that reach the user's desktop through their terminal, and so also over SSH.
import { escapeControls } from "../../text/display.js";
import { cut } from "./graphemes.js";

export const notificationStyles = ["osc9", "osc99", "osc777"] as const;
export type NotificationStyle = (typeof notificationStyles)[number];

export interface Desktop {
  /** Null for a terminal that has no desktop, such as a serial console. */
  style: NotificationStyle | null;
  multiplexer: "tmux" | "screen" | null;
}

const end = "\x1b\\";

/** GNU screen passes on no more than this, with the sequence around it. */
const maxBytes = { title: 160, text: 480 };

/** Terminals that know two of the sequences would show each notification twice, so one is chosen. */
export function desktopOf({
  RDMA_CHAT_NOTIFY,
  TERM = "",
  TMUX,
  STY,
  KITTY_WINDOW_ID,
  VTE_VERSION,
}: NodeJS.ProcessEnv): Desktop {
  const multiplexer = TMUX || TERM.startsWith("tmux") ? "tmux" : STY ? "screen" : null;
  const chosen = notificationStyles.find((style) => style === RDMA_CHAT_NOTIFY);
  if (chosen) return { style: chosen, multiplexer };
  if (/^(linux|vt\d)/.test(TERM)) return { style: null, multiplexer };
  if (KITTY_WINDOW_ID || TERM.includes("kitty")) return { style: "osc99", multiplexer };
  return { style: VTE_VERSION || /^(rxvt|foot)/.test(TERM) ? "osc777" : "osc9", multiplexer };
}

/** Nothing in the result can end an escape sequence or start another. */
function inert(text: string, bytes: number): string {
  const short = escapeControls(cut(text, bytes / 2));
  return short.slice(0, new TextEncoder().encodeInto(short, new Uint8Array(bytes)).read);
}

export function notificationSequence({ style, multiplexer }: Desktop, title: string, text: string): string {
  if (!style) return "";
  // A semicolon would start another field, and some terminals read a number after "9;" as a command.
  const head = `rdma-chat: ${inert(title, maxBytes.title)}`.replaceAll(";", ",");
  const body = inert(text, maxBytes.text);
  const sequence = {
    osc9: `\x1b]9;${head}: ${body}`,
    osc99: `\x1b]99;;${head}: ${body}`,
    osc777: `\x1b]777;notify;${head};${body.replaceAll(";", ",")}`,
  }[style];
  if (multiplexer === "tmux") return `\x1bPtmux;${(sequence + end).replaceAll("\x1b", "\x1b\x1b")}${end}`;
  // Inside screen's own sequence, the usual terminator would end that one instead.
  return multiplexer === "screen" ? `\x1bP${sequence}\x07${end}` : sequence + end;
}

/** A multiplexer takes this as the pane's title, so it is not passed through. */
export function titleSequence(title: string): string {
  return `\x1b]2;${inert(title, maxBytes.title)}${end}`;
}

export const saveTitle = "\x1b[22;2t";
/** The title is emptied first, for a terminal that cannot restore it. */
export const restoreTitle = `${titleSequence("")}\x1b[23;2t`;
