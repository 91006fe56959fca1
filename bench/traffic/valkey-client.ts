import { Valkey } from "iovalkey";
import type { MessagingClient } from "./messaging-client.js";

const readWindow = 4096;

/** Commands that are given while others are in flight share one write. A channel is a stream that starts empty. */
export async function valkeyClient(path: string): Promise<MessagingClient> {
  const client = new Valkey({ path, enableAutoPipelining: true, lazyConnect: true });
  await client.connect();
  let closed = false;
  async function read(channel: string, onText: (text: string) => void): Promise<void> {
    for (let last = "0"; ; ) {
      const streams = await client.xread("COUNT", readWindow, "BLOCK", 0, "STREAMS", channel, last);
      for (const [id, [, text = ""]] of streams?.[0]?.[1] ?? []) {
        last = id;
        onText(text);
      }
    }
  }
  return {
    open: async () => {},
    send: (channel, text) => client.xadd(channel, "*", "text", text),
    async listen(channel, onText) {
      read(channel, onText).catch((error) => closed || Promise.reject(error));
    },
    async close() {
      closed = true;
      client.disconnect();
    },
  };
}
