import { getSystemErrorMap } from "node:util";
import { ChatError, messageOf } from "../../errors.js";
import { escapeControls } from "../../text/display.js";

/** An error in the settings. The daemon exits 2 on it, which tells systemd not to restart it. */
export function configError(message: string): ChatError {
  return new ChatError("invalid", message);
}

/** Runs `read`. If it throws a ChatError, the message gains a location such as `config.toml:3` or `--peer`. */
export function withLocation<T>(location: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof ChatError)) throw error;
    throw new ChatError(error.code, `${escapeControls(location)}: ${error.message}`);
  }
}

/** Returns the system's own words for an error, without the code and path that Node adds. */
export function describeSystemError(error: unknown): string {
  const errno = error instanceof Error && "errno" in error ? Number(error.errno) : 0;
  return getSystemErrorMap().get(errno)?.[1] ?? messageOf(error);
}
