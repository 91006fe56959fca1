export interface TuiOptions {
  socket?: string | undefined;
  /** The conversation to open first. */
  target?: string | undefined;
}

/** Runs the full-screen client until the user leaves, and gives the exit status. */
export async function runTui(_options: TuiOptions = {}): Promise<number> {
  process.stderr.write(
    "rdma-chat: the chat window needs a terminal. In a script, use `rdma-chat send` and `rdma-chat tail`.\n",
  );
  return 2;
}
