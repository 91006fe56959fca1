import type { Client } from "../../client/index.js";
import { ChatError } from "../../errors.js";
import { isGroupTarget } from "../../protocol/model/names.js";
import { warn } from "./output.js";
import { withDaemonTimeout } from "./timeouts.js";

/**
 * `tail alice` would watch an empty room for ever, when @alice was meant. Unlike sending to the wrong
 * target, reading from it leaks nothing, so this only prints a warning.
 */
export async function warnAboutTargetTypos(client: Client, targets: string[]): Promise<void> {
  const check = (to: string) =>
    withDaemonTimeout(client.call("resolve", { to })).catch((error) => {
      const doubt = isGroupTarget(to) ? "forbidden" : "ambiguous_target";
      if (error instanceof ChatError && error.code === doubt) warn(error.message);
    });
  await Promise.all(targets.map(check));
}
