import { type ConnectOptions, connect } from "../client/index.js";

export interface TuiOptions extends ConnectOptions {
  /** The conversation to open first. */
  target?: string | undefined;
}

/**
 * Runs the full-screen client until the user leaves, and gives the exit status. If it cannot start, it
 * rejects with a ChatError before it has touched the terminal.
 */
export async function runTui({ target, ...daemon }: TuiOptions = {}): Promise<number> {
  if (!process.stdin.isTTY || !process.stdout.isTTY || process.env.TERM === "dumb") {
    process.stderr.write(
      "rdma-chat: the chat window needs a terminal. In a script, use `rdma-chat send` and `rdma-chat tail`.\n",
    );
    return 2;
  }
  const client = await connect(daemon);
  try {
    // Ink and React read these as they load. React's development build leaks memory, and DEV makes Ink look
    // for a debugger. The theme alone decides on colour, because bold and inverse must work under NO_COLOR.
    Object.assign(process.env, { NODE_ENV: "production", DEV: "false", FORCE_COLOR: "2" });
    const { runApp } = await import("./run.js");
    return await runApp(client, target);
  } finally {
    client.close();
  }
}
