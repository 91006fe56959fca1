import { defineGroup } from "../shared/command.js";

export default defineGroup({
  details:
    "These commands are for root, the daemon's user and the members of the daemon's admin-group. " +
    "Being an administrator does not show you other people's direct messages.",
  examples: ["rdma-chat admin block alice", "rdma-chat admin log"],
  subcommands: {
    delete: { summary: "Erase anyone's messages on every node", load: () => import("../admin/delete.js") },
    block: { summary: "Refuse a user's sends on every node", load: () => import("../admin/block.js") },
    unblock: { summary: "Let a blocked user send again", load: () => import("../admin/unblock.js") },
    blocks: { summary: "List the users who are blocked", load: () => import("../admin/blocks.js") },
    backup: { summary: "Save a copy of this node's state", load: () => import("../admin/backup.js") },
    usage: {
      summary: "Show who and which rooms send and store the most",
      load: () => import("../admin/usage.js"),
    },
    forget: {
      summary: "Drop retired nodes and what is queued for them",
      load: () => import("../admin/forget.js"),
    },
    log: { summary: "List what administrators have done", load: () => import("../admin/log.js") },
  },
});
