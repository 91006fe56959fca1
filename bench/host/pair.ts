import { connect } from "../../src/client/index.js";
import { DaemonProcess } from "../setup/daemon-process.js";
import type { Machine } from "../setup/machine.js";
import { timeScript } from "../setup/time-script.js";
import { searchAndIndex } from "../traffic/indexed.js";
import type { ChatSystem } from "../traffic/messaging-client.js";
import { payload } from "../traffic/payload.js";
import { openRoute, type Route } from "../traffic/route.js";

/** Two linked daemons on this machine, and a route from the one to the other. */
export class Pair {
  private constructor(
    readonly from: DaemonProcess,
    readonly to: DaemonProcess,
    readonly route: Route,
  ) {}

  static async start(machine: Machine): Promise<Pair> {
    const to = await new DaemonProcess(machine).start();
    const from = await new DaemonProcess(machine).start(to);
    return new Pair(from, to, await openRoute("rdma-chat", from.socket, [to.socket]));
  }

  /** Sends `count` messages, and returns the seconds until all are delivered and indexed, and a search on each daemon finds the last. */
  async flood(count: number): Promise<number> {
    return (await this.route.sender.flood(count)) + (await this.untilIndexed());
  }

  /** Opens another route between the two, for another way of sending. */
  routeFor(system: ChatSystem): Promise<Route> {
    return openRoute(system, this.from.socket, [this.to.socket]);
  }

  /** Returns the seconds until a search on each daemon has found the last message, and both have indexed everything. */
  async untilIndexed(last = payload(this.route.sender.step, true)): Promise<number> {
    const began = performance.now();
    await Promise.all([this.from, this.to].map((daemon) => expectFound(daemon, last)));
    return (performance.now() - began) / 1000;
  }

  /** Pipes `count` lines into the real command, and returns the seconds until it has exited. */
  async sendLines(count: number): Promise<number> {
    const script = 'seq "$1" | bin/rdma-chat.js --socket "$2" send lines --lines --wait';
    return (await timeScript(script, String(count), this.from.socket)).seconds;
  }

  async fillTo(count: number): Promise<this> {
    const missing = count - this.route.sender.step;
    if (missing > 0) await this.flood(missing);
    return this;
  }

  async stop(): Promise<void> {
    await this.route.close();
    await Promise.all([this.from.stop(), this.to.stop()]);
  }
}

async function expectFound({ socket, name }: DaemonProcess, text: string): Promise<void> {
  const client = await connect({ socket });
  const found = await searchAndIndex(client, text.split(" ")[1] ?? text, 5).finally(() => client.close());
  if (found !== text) throw new Error(`A search on ${name} does not find "${text}".`);
}
