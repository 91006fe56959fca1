// The client on one of two machines. It takes a request a line on stdin, and answers each on stdout.
import { createInterface } from "node:readline";
import { connectTo, type MessagingClient, type System } from "./messaging-client.js";
import { type Latency, receiver, Sender } from "./sender.js";

export type End = "sender" | "receiver";

export interface Requests {
  open(system: System, address: string, end: End): Promise<null>;
  listen(): Promise<null>;
  latency(count: number): Promise<Latency>;
  flood(count: number): Promise<number>;
  settle(): Promise<null>;
}

let client: MessagingClient;
let ownEnd: End;
const sender = new Sender((text) => client.send("from-sender", text));

const requests: Requests = {
  async open(system, address, end) {
    client = await connectTo(system, address);
    ownEnd = end;
    await client.open(`from-${end}`);
    return null;
  },
  async listen() {
    const echo = receiver((text) => void client.send("from-receiver", text));
    await (ownEnd === "sender"
      ? client.listen("from-receiver", sender.onAnswer)
      : client.listen("from-sender", echo));
    return null;
  },
  latency: (count) => sender.latency(count),
  flood: (count) => sender.flood(count),
  async settle() {
    await client.settle?.();
    return null;
  },
};

let answered = 0;
for await (const line of createInterface({ input: process.stdin })) {
  const [name, ...values] = JSON.parse(line) as [keyof Requests, ...unknown[]];
  const result: unknown = await Reflect.apply(requests[name], null, values);
  console.log(`result ${++answered} ${JSON.stringify(result)}`);
}
process.exit(0);
