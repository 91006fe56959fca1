#!/usr/bin/env node
// For MailProg in slurm.conf, which takes a path and no arguments.
process.argv.splice(2, 0, "mail");
require("./rdma-chat.js");
