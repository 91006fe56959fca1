import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { launch, path, sh } from "../cli/shell.js";
import { cleanUp, freePort, type TestNode, tempDir, until } from "../support/cluster.js";

/** The real Slurm, with one node, on loopback. Its mail goes to the controller's daemon. It needs root. */
export async function startSlurm(controller: TestNode) {
  const dir = tempDir();
  const host = hostname().split(".")[0];
  const env = { SLURM_CONF: join(dir, "slurm.conf"), PATH: `${path}:/usr/sbin` };
  for (const name of ["state", "spool"]) mkdirSync(join(dir, name));
  writeFileSync(join(dir, "key"), randomBytes(128), { mode: 0o600 });
  // Slurm gives the program none of its own environment.
  const mail = `#!/bin/sh\nPATH=${path} RDMA_CHAT_SOCKET=${controller.socket} exec rdma-chat-mail "$@"\n`;
  writeFileSync(join(dir, "mail"), mail, { mode: 0o755 });
  writeFileSync(
    env.SLURM_CONF,
    `ClusterName=test
SlurmctldHost=${host}(127.0.0.1)
SlurmctldPort=${await freePort()}
SlurmdPort=${await freePort()}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=${dir}/munge
SlurmUser=root
StateSaveLocation=${dir}/state
SlurmdSpoolDir=${dir}/spool
SlurmctldPidFile=${dir}/slurmctld.pid
SlurmdPidFile=${dir}/slurmd.pid
MailProg=${dir}/mail
ProctrackType=proctrack/linuxproc
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SlurmdParameters=config_overrides
KillWait=10
NodeName=${host} NodeAddr=127.0.0.1 CPUs=8
PartitionName=all Nodes=ALL Default=YES
`,
  );
  const files = ["socket", "key-file", "pid-file", "seed-file"].map(
    (flag) => `--${flag}=${dir}/${{ socket: "munge", "key-file": "key" }[flag] ?? flag}`,
  );
  const start = (...words: string[]) => launch(controller, words, { env, cwd: dir });
  start("munged", "--foreground", "--force", ...files);
  await until(() => existsSync(join(dir, "munge")));
  const daemons = [start("slurmctld", "-D"), start("slurmd", "-D")];
  const output = async (script: string) => (await sh(controller, script, { env })).stdout.trim();
  await until(async () => (await output("sinfo -h -o %t")) === "idle").catch((cause) => {
    throw new Error(daemons.map(({ stdout, stderr }) => stdout + stderr).join("\n"), { cause });
  });
  // Slurm starts jobs in sessions of their own, which would outlive the test.
  cleanUp(async () => {
    await output("scancel --user root");
    await until(async () => (await output("squeue -h")) === "");
  });
  return { env, output };
}
