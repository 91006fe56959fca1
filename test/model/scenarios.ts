import { flowOf } from "../../src/fabric/model/built-in.js";
import { defaultSettings } from "../../src/fabric/model/scenario.js";
import { Simulation } from "../../src/fabric/model/simulation.js";

export const link = (one, other, more = {}) => ({
  ends: [one, other],
  rate: 100e9,
  delayNs: 1000,
  loss: 0,
  ...more,
});
export const range = (count, from = 0) => Array.from({ length: count }, (_, at) => from + at);

/** The hosts are numbered from 0, and the switch comes after them. */
export const star = (hosts, more = {}) => ({
  nodes: hosts + 1,
  switches: new Set([hosts]),
  links: range(hosts).map((host) => link(host, hosts, more)),
});

/** Each of five switches in a ring has a host that sends to the host two further on. */
export const ring = {
  topology: {
    nodes: 10,
    switches: new Set(range(5, 5)),
    links: range(5).flatMap((at) => [link(at, 5 + at), link(5 + at, 5 + ((at + 1) % 5))]),
  },
  flows: range(5).map((host) => flowOf(host, (host + 2) % 5, 50_000_000)),
};

export const simulation = (topology, flows, mode = "pfc", settings = {}, seed = 1) =>
  new Simulation({ topology, flows, settings: { ...defaultSettings(mode), ...settings } }, seed);
