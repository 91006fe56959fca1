import { defineGroup } from "../shared/command.js";

export default defineGroup({
  details:
    "A token lets a program act as you on a machine that has no daemon and no cluster key. " +
    "Run these commands on a node that has the daemon, because a token cannot manage tokens.",
  examples: ["rdma-chat token create", "rdma-chat token list"],
  subcommands: {
    create: { summary: "Make a token and print it", load: () => import("../token/create.js") },
    list: { summary: "List the tokens that are in force", load: () => import("../token/list.js") },
    revoke: { summary: "Revoke a token on every node", load: () => import("../token/revoke.js") },
  },
});
