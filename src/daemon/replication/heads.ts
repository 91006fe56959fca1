import type { FrameOf } from "../../protocol/wire/frames.js";
import type { Catalog, Log } from "./catalog.js";
import type { Cancel, Clock } from "./environment.js";
import type { Neighbour, Neighbours } from "./neighbour.js";

export interface HeadsTuning {
  /** In a mesh every node tells every other, so changes are gathered for this long. */
  headsDelayMs: number;
  /** Nodes beyond a relay subscribe only on this news, so a new log, or one after a lull, waits less. */
  newLogDelayMs: number;
}

const logsPerFrame = 2048;

/** Tells neighbours this node's durable heads: all at link-up, then what changed. */
export class HeadsAnnouncer {
  readonly #changed = new Set<Log>();
  readonly #announced = new WeakSet<Log>();
  #flushedAt = Number.NEGATIVE_INFINITY;
  #timer: { cancel: Cancel; urgent: boolean } | null = null;

  constructor(
    private readonly catalog: Catalog,
    private readonly neighbours: Neighbours,
    private readonly clock: Clock,
    private readonly tuning: HeadsTuning,
  ) {}

  introduceTo(neighbour: Neighbour): void {
    this.#tell(neighbour, [...this.catalog.logs.values()], true);
  }

  onSynced(logs: readonly Log[]): void {
    const { headsDelayMs, newLogDelayMs } = this.tuning;
    let urgent = !this.#timer && this.clock.elapsed() - this.#flushedAt > headsDelayMs;
    for (const log of logs) {
      // The origin may have a sender waiting for exactly this.
      const origin = this.neighbours.get(log.origin);
      if (origin) this.#tell(origin, [log], false);
      this.#changed.add(log);
      urgent ||= !this.#announced.has(log);
    }
    if (this.#changed.size === 0 || (this.#timer && (this.#timer.urgent || !urgent))) return;
    this.#timer?.cancel();
    this.#timer = {
      urgent,
      cancel: this.clock.after(urgent ? newLogDelayMs : headsDelayMs, () => this.#flush()),
    };
  }

  #flush(): void {
    this.#timer = null;
    this.#flushedAt = this.clock.elapsed();
    const logs = [...this.#changed];
    this.#changed.clear();
    for (const log of logs) this.#announced.add(log);
    for (const neighbour of this.neighbours.values()) {
      const untold = logs.filter((log) => log.origin !== neighbour.node);
      this.#tell(neighbour, untold, false);
    }
  }

  #tell(neighbour: Neighbour, logs: readonly Log[], all: boolean): void {
    let frame: FrameOf<"heads"> = { t: "heads", logs: [], known: [], all: false };
    for (const log of logs) {
      if (log.durable === 0 || !this.catalog.sharedWith(neighbour.node, log)) continue;
      if (neighbour.headOf(log) > 0) frame.known.push([log.id, log.durable]);
      else frame.logs.push({ ...log.info, head: log.durable, floor: log.floor });
      if (log.skipped > 0 && log.origin === neighbour.node)
        frame.skipped = [...(frame.skipped ?? []), [log.id, log.skipped]];
      if (frame.logs.length + frame.known.length < logsPerFrame) continue;
      neighbour.sink.send(frame);
      frame = { t: "heads", logs: [], known: [], all: false };
    }
    if (all || frame.logs.length + frame.known.length > 0) neighbour.sink.send({ ...frame, all });
  }
}
