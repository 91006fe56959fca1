import fc from "fast-check";
import { expect, test } from "vitest";
import { RECEIVE } from "../../src/rdma/endpoint.js";
import { Ring } from "../../src/rdma/ring.js";
import { DATA, END, END_SEEN } from "../../src/rdma/wire.js";

const geometry = { slots: 8, slotBytes: 64 };
const check = (property) => fc.assert(property, { seed: 7471, numRuns: 300 });

/** A ring on an endpoint that exists only in memory. The test decides when each SEND arrives. */
class FakeSide {
  readonly received: Buffer[] = [];
  readonly errorCodes: string[] = [];
  readonly #receives = [];
  readonly #sends = [];
  readonly #memory = Buffer.alloc(2 * geometry.slots * geometry.slotBytes);
  readonly endpoint = {
    closed: false,
    peer: "the peer",
    call: () => {},
    post: () => {},
    register: () => ({ key: 1, buffer: this.#memory }),
    close: () => (this.endpoint.closed = true),
    stage: (operation, signalled, tag, _key, offset, length) =>
      (operation === RECEIVE ? this.#receives : this.#sends).push({ signalled, tag, offset, length }),
  };
  readonly ring = new Ring(this.endpoint, geometry);

  constructor() {
    this.ring.start(geometry, {
      onProgress: (data) => {
        if (data) this.received.push(data);
        this.ring.flush();
      },
      onClose: (error) => this.errorCodes.push(error?.code),
    });
  }

  receive(message: Uint8Array): void {
    const slot = this.#receives.shift();
    expect(slot, "a posted receive for each SEND").toBeDefined();
    this.#memory.set(message, slot.offset);
    this.ring.recordCompletion(slot.tag, 0, message.length);
  }

  /** Completes up to `count` SENDs as one batch. Without a peer, their bytes are dropped. */
  transmit(count: number, peer?: FakeSide): void {
    for (const { signalled, tag, offset, length } of this.#sends.splice(0, count)) {
      peer?.receive(this.#memory.subarray(offset, offset + length));
      if (signalled) this.ring.recordCompletion(tag, 0, 0);
    }
    peer?.ring.processCompletions();
    this.ring.processCompletions();
  }
}

const step = fc.record({
  side: fc.nat(1),
  action: fc.constantFrom("write", "transmit", "pause", "resume"),
  size: fc.nat(300),
});

test("two rings deliver every byte in order and confirm the end, however their steps interleave", () => {
  check(
    fc.property(fc.array(step, { maxLength: 200, size: "max" }), (steps) => {
      const sides = [new FakeSide(), new FakeSide()];
      const written = [[], []];
      for (const [index, { side, action, size }] of steps.entries()) {
        const { ring } = sides[side];
        if (action === "write") {
          const chunk = Buffer.alloc(size, `${index},`);
          written[side].push(chunk.subarray(0, ring.append(chunk, 0)));
        } else if (action === "transmit") sides[side].transmit(size % 10, sides[1 - side]);
        else ring.creditsPaused = action === "pause";
        ring.flush();
      }
      for (let round = 0; round < 10; round++) {
        for (const [index, side] of sides.entries()) {
          side.ring.creditsPaused = false;
          side.ring.end();
          side.ring.flush();
          side.transmit(geometry.slots, sides[1 - index]);
        }
      }
      for (const [index, { received, errorCodes, ring }] of sides.entries()) {
        expect(Buffer.concat(received).toString()).toBe(Buffer.concat(written[1 - index]).toString());
        expect([errorCodes, ring.endReceived, ring.endConfirmed]).toEqual([[], true, true]);
      }
    }),
  );
});

test("a peer that breaks the protocol gets EPROTO, and never trips an assertion", () => {
  const flags = fc.oneof({ arbitrary: fc.constant(DATA), weight: 12 }, fc.nat(DATA | END | END_SEEN));
  const credits = fc.oneof({ arbitrary: fc.constant(0), weight: 12 }, fc.nat(6));
  const round = fc.record({
    headers: fc.array(fc.tuple(flags, credits), { maxLength: 4 }),
    paused: fc.boolean(),
    writeBytes: fc.nat(200),
  });
  let violations = 0;
  check(
    fc.property(fc.array(round, { maxLength: 30 }), (rounds) => {
      const side = new FakeSide();
      for (const { headers, paused, writeBytes } of rounds) {
        if (side.endpoint.closed) break;
        side.ring.creditsPaused = paused;
        side.ring.append(Buffer.alloc(writeBytes), 0);
        side.ring.flush();
        for (const [flags, credits] of headers) side.receive(Uint8Array.of(flags, 0, 0, credits));
        side.transmit(geometry.slots);
        side.ring.flush();
      }
      expect(side.errorCodes).toEqual(side.endpoint.closed ? ["EPROTO"] : []);
      violations += side.errorCodes.length;
    }),
  );
  expect(violations).toBeGreaterThan(50);
});
