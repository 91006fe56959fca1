// Arranges the pairs of a rail's ports, which are numbered from 0, into rounds in which no port is used twice.
import { limits } from "../../limits.js";

export type Pair = [from: number, to: number];

/** How many partners each port gets on a rail that is too large for all pairs. */
export const sampleRounds = 16;

export interface Schedule {
  rounds: Pair[][];
  /** Whether the rounds hold only some of the pairs. */
  sampled: boolean;
}

/** One round of a round-robin tournament. Two ports meet in the round that their numbers add up to. */
function roundOf(ports: number, round: number, cycle: number): Pair[] {
  const pairs: Pair[] = [];
  for (let port = 0; port < cycle; port++) {
    const partner = (round - port + cycle) % cycle;
    if (port < partner) pairs.push([port, partner]);
    else if (port === partner && ports > cycle) pairs.push([port, cycle]);
  }
  return pairs;
}

/** A sample's rounds are evenly spaced, so that each port's partners are spread over the cluster's switches. */
export function scheduleRail(ports: number): Schedule {
  const cycle = ports % 2 === 0 ? ports - 1 : ports;
  const sampled = ports > limits.allPairsPorts;
  const length = ports < 2 ? 0 : sampled ? sampleRounds : cycle;
  const rounds = Array.from({ length }, (_, step) =>
    roundOf(ports, Math.floor((step * cycle) / length), cycle),
  );
  return { rounds, sampled };
}

/** The paths from one port to each other. */
export function scheduleFrom(own: number, ports: number): Schedule {
  const others = Array.from({ length: ports }, (_, port) => port).filter((port) => port !== own);
  return { rounds: others.map((port) => [[own, port]]), sampled: false };
}
