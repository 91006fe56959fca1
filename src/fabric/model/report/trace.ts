import { formatBytes } from "../../../text/units.js";
import { type Flow, maxRetries, timeoutNs } from "../flow.js";
import { ACK, DATA, type Packet } from "../packet.js";
import type { Port } from "../port.js";
import type { Simulation } from "../simulation.js";
import type { Tracer, World } from "../world.js";
import { formatCount, formatNs, formatRate, nameOf } from "./words.js";

/** A change of rate is told once it is this large a share of the last rate that was told. */
const notableChange = 0.05;

/** Tells what happens to one flow, in a sentence for each event. Its packets are numbered from 0. */
export class FlowTrace implements Tracer {
  #flow: Flow | undefined;
  #toldRate = 0;
  readonly #world: World;

  constructor(
    private readonly simulation: Simulation,
    private readonly index: number,
    private readonly print: (line: string) => void,
  ) {
    this.#world = simulation.network.world;
    this.#world.tracer = this;
  }

  onStart(index: number, flow: Flow): void {
    if (index !== this.index) return;
    this.#flow = flow;
    this.#toldRate = flow.control.rateAt(this.#world.timeline.now);
    flow.tracer = this;
    const { there } = flow.route;
    const stops = [...there, (there.at(-1) as Port).peer].map(nameOf).join(", ");
    const bytes = formatCount(this.simulation.scenario.flows[index]?.bytes ?? 0);
    this.#tell(
      `Flow ${index} starts to send ${bytes} bytes at ${formatRate(this.#toldRate)}. Its path is ${stops}.`,
    );
    for (const port of there) if (port.paused & (1 << flow.priority)) this.onPause(port, flow.priority, true);
  }

  onPacket: Tracer["onPacket"] = (what, packet, port) => {
    const sentence =
      packet.kind === DATA ? this.#aboutData(what, packet, port) : this.#aboutAnswer(what, packet, port);
    if (what === "sent" || what === "sent again") this.#tellRate(packet.flow as Flow);
    if (sentence) this.#tell(sentence);
  };

  onFlow: Tracer["onFlow"] = (what, flow) => {
    const next = this.#numberAt(flow.ackedBytes);
    const sentences = {
      "timed out": `Nothing was acknowledged for ${formatNs(timeoutNs)}, so the sender goes back to packet ${next}.`,
      "gave up": `The sender gives up on packet ${next} after ${maxRetries} retries.`,
      finished: `Flow ${this.index} has finished.`,
    };
    this.#tell(sentences[what]);
    if (what !== "timed out") this.#flow = undefined;
  };

  onPause(port: Port, priority: number, paused: boolean): void {
    if (priority !== this.#flow?.priority || !this.#flow.route.there.includes(port)) return;
    this.#tell(`Sending from ${nameOf(port)} is ${paused ? "paused" : "resumed"} by ${nameOf(port.peer)}.`);
  }

  #aboutData(what: Parameters<Tracer["onPacket"]>[0], packet: Packet, port: Port): string {
    const [here, next] = [nameOf(port), nameOf(port.peer)];
    const queued = port.queues.bytesAt[packet.priority] as number;
    const missing = this.#numberAt((packet.flow as Flow).receivedBytes);
    const predicates = {
      sent: `is sent by ${here}`,
      "sent again": `is sent again by ${here}`,
      queued: `is queued at ${here} for ${next}, ${queued > 0 ? `behind ${formatBytes(queued)}` : "at the front"}`,
      marked: `is marked with ECN by ${here}, which has ${formatBytes(queued)} more queued`,
      lost: `is lost on the link from ${next} to ${here}`,
      dropped: `is dropped by ${here}, which ${port.isSwitch ? "has no room" : `still lacks packet ${missing}`}`,
      received: `reaches ${here}`,
      "out of order": `reaches ${here} too early, and is dropped. Packet ${missing} is NACKed`,
      repeated: `reaches ${here} a second time, and is acknowledged again`,
      answered: "",
    };
    return `Packet ${this.#numberAt(packet.offset)} ${predicates[what]}.`;
  }

  /** The stops of an answer on its way are left out. */
  #aboutAnswer(what: Parameters<Tracer["onPacket"]>[0], packet: Packet, port: Port): string | null {
    const isAck = packet.kind === ACK;
    const subject = `The ${isAck ? "ACK" : "NACK"} for packet ${this.#numberAt(packet.offset) - Number(isAck)}`;
    if (what === "lost")
      return `${subject} is lost on the link from ${nameOf(port.peer)} to ${nameOf(port)}.`;
    if (what === "dropped") return `${subject} is dropped by ${nameOf(port)}, which has no room.`;
    if (what !== "answered") return null;
    const echo = packet.marked ? " It echoes an ECN mark." : "";
    return `${subject} reaches ${nameOf(port)}${isAck ? "" : ", which goes back to that packet"}.${echo}`;
  }

  #tellRate(flow: Flow): void {
    const rate = flow.control.rateAt(this.#world.timeline.now);
    if (Math.abs(rate - this.#toldRate) < notableChange * this.#toldRate) return;
    this.#tell(`The sender has ${rate < this.#toldRate ? "cut" : "raised"} its rate to ${formatRate(rate)}.`);
    this.#toldRate = rate;
  }

  #numberAt(offset: number): number {
    return Math.ceil(offset / this.#world.settings.payloadBytes);
  }

  #tell(sentence: string): void {
    this.print(`${(this.#world.timeline.now / 1000).toFixed(3).padStart(10)}us  ${sentence}`);
  }
}
