// The client on one of two machines. It takes a request a line on stdin, and answers each on stdout.
import { createInterface } from "node:readline";
import { type Latency, receiver, Sender } from "./sender.js";
import { connectTo, type Station, type System } from "./station.js";

export type End = "sender" | "receiver";

export interface Requests {
  open(system: System, address: string, end: End): Promise<null>;
  listen(): Promise<null>;
  latency(count: number): Promise<Latency>;
  flood(count: number): Promise<number>;
}

let station: Station;
let ownEnd: End;
const sender = new Sender((text) => station.send("from-sender", text));

const requests: Requests = {
  async open(system, address, end) {
    station = await connectTo(system, address);
    ownEnd = end;
    await station.open(`from-${end}`);
    return null;
  },
  async listen() {
    const echo = receiver((text) => void station.send("from-receiver", text));
    await (ownEnd === "sender"
      ? station.listen("from-receiver", sender.onAnswer)
      : station.listen("from-sender", echo));
    return null;
  },
  latency: (count) => sender.latency(count),
  flood: (count) => sender.flood(count),
};

let answered = 0;
for await (const line of createInterface({ input: process.stdin })) {
  const [name, ...values] = JSON.parse(line) as [keyof Requests, ...unknown[]];
  const result: unknown = await Reflect.apply(requests[name], null, values);
  console.log(`result ${++answered} ${JSON.stringify(result)}`);
}
process.exit(0);
