import type { Size } from "../state/state.js";

// The alternate screen, no wrapping, bracketed paste and focus reports. The mouse is left to the terminal.
const enter = "\x1b[?1049h\x1b[?7l\x1b[?2004h\x1b[?1004h";
const leave = "\x1b[?2026l\x1b[0m\x1b[?1004l\x1b[?2004l\x1b[?7h\x1b[?25h\x1b[?1049l";

let taken = false;

export function terminalSize(): Size {
  // A serial console reports no size.
  return { columns: process.stdout.columns || 80, rows: process.stdout.rows || 24 };
}

export function write(text: string): void {
  if (taken) process.stdout.write(text);
}

export function takeTerminal(): void {
  // While the process was stopped the shell may have reset the mode, and Node skips a mode that it thinks is set.
  if (taken) process.stdin.setRawMode(false);
  process.stdin.setRawMode(true);
  // Node hears of no resize while it is stopped.
  process.kill(process.pid, "SIGWINCH");
  process.stdout.write(enter);
  taken = true;
}

export function releaseTerminal(): void {
  if (!taken) return;
  taken = false;
  process.stdout.write(leave);
  process.stdin.setRawMode(false);
}
