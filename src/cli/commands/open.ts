import type { TuiOptions } from "../../tui/index.js";
import { defineCommand } from "../shared/command.js";

export async function openWindow(options: TuiOptions): Promise<number> {
  // Set this before React loads. Its development build keeps a record of every render, which leaks memory.
  process.env.NODE_ENV = "production";
  return (await import("../../tui/index.js")).runTui(options);
}

export default defineCommand({
  operands: "[TARGET]",
  options: {},
  examples: ["rdma-chat", "rdma-chat open ops", "rdma-chat open @alice"],
  run: ({ operands: [target], daemon }) => openWindow({ ...daemon, target }),
});
