import { defineGroup } from "../shared/command.js";

export default defineGroup({
  details:
    "To find a bad link, run ports, then counters, and then sweep. They ask the daemon of every node, over the " +
    "chat links, so they need no SSH. To see why a fabric pauses, or what another setting would do, use simulate.",
  examples: ["rdma-chat fabric ports", "rdma-chat fabric sweep 'gpu[01-16]'"],
  subcommands: {
    ports: { summary: "Show every node's ports, and what differs", load: () => import("../fabric/ports.js") },
    counters: {
      summary: "Show trouble counters, fastest-rising first",
      load: () => import("../fabric/counters.js"),
    },
    sweep: {
      summary: "Test the paths on each rail, and name the suspects",
      load: () => import("../fabric/sweep.js"),
    },
    simulate: {
      summary: "Simulate pauses, ECN marks and loss, packet by packet",
      load: () => import("../fabric/simulate.js"),
    },
  },
});
