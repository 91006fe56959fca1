#!/usr/bin/env node
// MailProg in slurm.conf takes a path with no arguments, so `rdma-chat mail` needs a program of its own.
process.argv.splice(2, 0, "mail");
require("./rdma-chat.js");
