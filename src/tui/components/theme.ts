import type { TextProps } from "ink";
import { createContext, use } from "react";
import type { Tone } from "../text/spans.js";

export type Style = Pick<
  TextProps,
  "color" | "backgroundColor" | "bold" | "italic" | "underline" | "dimColor" | "inverse"
>;

export interface Theme {
  text(tone: Tone): Style;
  /** The style of a tone on the title bar and the status line. */
  bar(tone: Tone): Style;
}

type Styles = Partial<Record<Tone, Style>>;

const shapes: Styles = {
  muted: { dimColor: true },
  strong: { bold: true },
  action: { italic: true },
  code: { underline: true },
  warn: { bold: true },
  error: { bold: true },
  mention: { bold: true, inverse: true },
  selected: { inverse: true },
};

function theme(text: Styles, senders: string[], bar: Style, onBar: Styles): Theme {
  const styles = { ...shapes, ...text };
  return {
    text: (tone) =>
      typeof tone === "number" ? { color: senders[tone % senders.length] } : (styles[tone] ?? {}),
    bar: (tone) => ({
      ...bar,
      ...(tone === "plain" || tone === "muted" ? {} : { bold: true }),
      ...onBar[tone],
    }),
  };
}

const colour = (index: number) => `ansi256(${index})`;

/** These are mid-tones, which can be read on black and on white, so the terminal's background need not be known. */
const rich = theme(
  {
    muted: { color: colour(244) },
    accent: { color: colour(32) },
    code: { color: colour(30) },
    good: { color: colour(29) },
    warn: { color: colour(166) },
    error: { color: colour(196) },
    mention: { color: colour(231), backgroundColor: colour(162), bold: true },
  },
  [32, 133, 64, 130, 30, 98, 168, 67].map(colour),
  { color: colour(255), backgroundColor: colour(24) },
  {
    muted: { color: colour(152) },
    warn: { color: colour(222) },
    error: { color: colour(231), backgroundColor: colour(160) },
    mention: { color: colour(231), backgroundColor: colour(162) },
  },
);

/** This leaves out yellow and cyan, which are unreadable on white, and dark blue, which is so on black. */
const basic = theme(
  {
    accent: { color: "blueBright" },
    code: { color: "green" },
    good: { color: "green" },
    warn: { color: "magenta", bold: true },
    error: { color: "red", bold: true },
    mention: { color: "whiteBright", backgroundColor: "magenta", bold: true },
  },
  ["green", "magenta", "blueBright", "red"],
  { color: "whiteBright", backgroundColor: "blue" },
  {
    warn: { color: "yellowBright" },
    error: { backgroundColor: "red" },
    mention: { backgroundColor: "magenta" },
  },
);

const colourless = theme(
  {},
  [],
  { inverse: true },
  { error: { inverse: false }, mention: { inverse: false } },
);

export function themeFor(env: NodeJS.ProcessEnv): Theme {
  if (env.NO_COLOR || /^vt\d|-m(ono)?$/.test(env.TERM ?? "")) return colourless;
  return env.COLORTERM || /256|direct|kitty|alacritty|foot|ghostty|wezterm/.test(env.TERM ?? "")
    ? rich
    : basic;
}

export const ThemeContext = createContext(colourless);

export function useTheme(): Theme {
  return use(ThemeContext);
}
