import type { Logger } from "pino";
import type { FabricRequest } from "../../protocol/wire/fabric.js";
import type { Settings } from "../config/settings.js";
import type { Delegate } from "../jobs/delegate.js";
import type { Network } from "../links/network.js";
import type { Relay } from "../replication/relay.js";
import { systemClock } from "../system/clock.js";
import { newId } from "../system/new-id.js";
import { Agent } from "./agent.js";
import { Alerter } from "./alerter.js";
import { Caller } from "./caller.js";
import { Responder } from "./responder.js";
import { Sweeps } from "./sweeps.js";

interface FabricServices {
  relay: Relay;
  network: Pick<Network, "releases" | "setDetours">;
  delegate: Pick<Delegate, "send">;
  logger: Logger;
}

export type Fabric = ReturnType<typeof createFabric>;

/** Creates the services with which nodes compare, test and watch their RDMA ports. */
export function createFabric({ node, fabricAlerts }: Settings, services: FabricServices) {
  const { relay, network } = services;
  const agent = new Agent();
  const shared = {
    node,
    relay,
    links: () => new Map(network.releases.map(([peer, release]) => [peer, release !== "0.1.0"])),
    answer: (request: FabricRequest, from: string) => agent.answer(request, from),
  };
  new Responder(shared);
  const caller = new Caller({ ...shared, clock: systemClock, newId });
  const alerter = fabricAlerts ? new Alerter(node, fabricAlerts, services) : undefined;
  return {
    caller,
    sweeps: new Sweeps(node, caller),
    start: () => alerter?.start(),
    stop() {
      alerter?.stop();
      agent.stop();
    },
  };
}
