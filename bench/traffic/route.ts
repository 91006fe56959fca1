import { connectTo, type System } from "./messaging-client.js";
import { receiver, Sender } from "./sender.js";

export interface Route {
  sender: Sender;
  close(): Promise<unknown>;
}

let opened = 0;

/** Connects a sender on one server to a subscriber on each of the others. All share this process's clock. */
export async function openRoute(system: System, from: string, to: string[]): Promise<Route> {
  const channel = `bench${++opened}`;
  const source = await connectTo(system, from);
  await source.open(channel);
  const sender = new Sender((text) => source.send(channel, text), to.length);
  const sinks = await Promise.all(to.map((address) => connectTo(system, address)));
  await Promise.all(sinks.map((sink) => sink.listen(channel, receiver(sender.onAnswer))));
  return { sender, close: () => Promise.all([source, ...sinks].map((client) => client.close())) };
}
