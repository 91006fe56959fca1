import { Turns } from "../../fabric/probes/echo.js";
import { LoopWatch } from "../../fabric/probes/loop-watch.js";
import { limits } from "../../limits.js";
import type { AnswerOf, FabricRequest, RequestName, RequestOf } from "../../protocol/wire/fabric.js";
import { readPorts, readTrouble } from "./readings.js";
import { SweepSeat } from "./sweep-seat.js";

/** Carries out what other nodes ask about this one's ports. Between sweeps it holds no timer and no listener. */
export class Agent {
  /** A seat whose coordinator has gone is closed by its timer. */
  readonly #seats = new Map<string, { seat: SweepSeat; lease: NodeJS.Timeout }>();
  readonly #usage = { connections: 0 };
  readonly #turns = new Turns();
  #loop: LoopWatch | undefined;

  async answer(request: FabricRequest, from: string): Promise<AnswerOf<RequestName>> {
    switch (request.do) {
      case "ports":
        return { ports: await readPorts() };
      case "counters":
        return { counters: await readTrouble() };
      case "open":
        return this.#open(request, from);
      case "probe": {
        const seat = this.#renew(request.sweep);
        const results = await Promise.all(
          request.probes.map((probe) => seat.probe(probe, request.timeoutMs)),
        );
        // A seat that was closed meanwhile has cut its tests short, and they must not count as failures.
        this.#renew(request.sweep);
        return { results, frozenMs: Math.round(this.#loop?.takeLongestMs() ?? 0) };
      }
      case "renew":
        this.#renew(request.sweep);
        return {};
      case "close":
        this.#close(request.sweep);
        return {};
    }
  }

  stop(): void {
    for (const sweep of this.#seats.keys()) this.#close(sweep);
  }

  async #open(request: RequestOf<"open">, from: string): Promise<AnswerOf<"open">> {
    const { sweep, local } = request;
    // A node runs one sweep of each sort at a time, so its earlier one is over.
    for (const [id, { seat }] of this.#seats)
      if (seat.coordinator === from && seat.request.local === local) this.#close(id);
    const seats = [...this.#seats.values()].map(({ seat }) => seat);
    // The prologs of a job's nodes all run at once, so local sweeps share a node. None of them keeps an administrator out.
    const isFull = local && seats.length >= limits.localSweepsServed;
    const inTheWay = seats.find((seat) => isFull || !seat.request.local);
    if (inTheWay) return { ports: [], busyWith: inTheWay.coordinator };

    this.#loop ??= new LoopWatch();
    const seat = new SweepSeat(request, from, { loop: this.#loop, turns: this.#turns, usage: this.#usage });
    this.#seats.set(sweep, {
      seat,
      lease: setTimeout(() => this.#close(sweep), limits.sweepLeaseMs).unref(),
    });
    const ports = await seat.listen(await readPorts());
    this.#loop?.takeLongestMs();
    return { ports };
  }

  #renew(sweep: string): SweepSeat {
    const held = this.#seats.get(sweep);
    if (!held) throw new Error("It left the sweep, because it restarted or was cut off for a while.");
    held.lease.refresh();
    return held.seat;
  }

  #close(sweep: string): void {
    const held = this.#seats.get(sweep);
    this.#seats.delete(sweep);
    clearTimeout(held?.lease);
    held?.seat.close();
    if (this.#seats.size > 0) return;
    this.#loop?.stop();
    this.#loop = undefined;
  }
}
