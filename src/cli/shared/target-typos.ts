import type { Client } from "../../client/index.js";
import { ChatError } from "../../errors.js";
import { warn } from "./output.js";
import { answered } from "./timeouts.js";

/** `tail alice` would watch an empty room for ever. It leaks nothing, so here the slip is only pointed out. */
export async function pointOutSlips(client: Client, targets: string[]): Promise<void> {
  const check = (to: string) =>
    answered(client.call("resolve", { to })).catch((error) => {
      if (error instanceof ChatError && error.code === "ambiguous_target") warn(error.message);
    });
  await Promise.all(targets.map(check));
}
