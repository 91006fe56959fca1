import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { sh, startShell } from "../cli/shell.js";
import { noProxy } from "../forward/support.js";
import { canSwitchUser, startCluster, startNode, tempDir, until } from "../support/cluster.js";
import { codeOf } from "../support/docs.js";
import { startNtfy } from "./ntfy-server.js";
import { startSlurm } from "./slurm-cluster.js";

describe.runIf(canSwitchUser || process.env.CI)("with the real Slurm", () => {
  test("the recipe reaches ntfy for a job that ends, fails, hangs or loses its node", async () => {
    const [login, compute] = (await startCluster(2, { names: ["login1", "gpu07"] })).nodes;
    const [ntfy, slurm] = [await startNtfy(), await startSlurm(login)];
    const [makeTopic, forward, job, submit] = codeOf("recipes.md").get("From sbatch to your phone");
    const env = { ...slurm.env, ...noProxy, USER: "root", HOME: tempDir(), XDG_STATE_HOME: undefined };

    // Only the server and the two periods differ from what the page says.
    const { stdout: url } = await sh(login, makeTopic.replace("https://ntfy.sh", ntfy.url), { env });
    expect(url).toContain(ntfy.url);
    await startShell(login, forward, { env }).waitFor(/Forwarding/);
    const notice = (pattern) =>
      until(async () =>
        (await ntfy.messagesOf(url.trim().split("/").at(-1))).find(({ message }) => pattern.test(message)),
      );
    async function sbatch(train, script = job) {
      const cwd = tempDir();
      writeFileSync(join(cwd, "train.sh"), `#!/bin/sh\n${train}\n`, { mode: 0o755 });
      writeFileSync(join(cwd, "job.sh"), script);
      const { stdout } = await sh(compute, submit, { env, cwd });
      return { cwd, id: /Submitted batch job (\d+)/.exec(stdout)[1] };
    }

    await sbatch("echo converged");
    expect(await notice(/^done \(exit 0\) .*\[job 1\]\nconverged$/)).toMatchObject({ title: "root@gpu07" });
    await sbatch("echo out of memory >&2; exit 7");
    expect(await notice(/^failed \(exit 7\) .*\[job 2\]\nout of memory$/)).toMatchObject({ priority: 5 });
    const hung = await sbatch("exec sleep 600", job.replace("30m", "2s"));
    expect(await notice(/^silent for 2s.*\[job 3\]$/)).toMatchObject({ priority: 4 });
    await slurm.output(`scancel ${hung.id}`);
    await notice(/^killed by SIGTERM .*\[job 3\]/);

    const doomed = await sbatch("echo $PPID $$ >pids; exec sleep 600", job.replace(" 5m", " 5s"));
    await until(async () =>
      (await login.call("heartbeats", {})).heartbeats.some(({ name }) => name.includes("job 4")),
    );
    const pids = await until(() => /(\d+) (\d+)\n/.exec(readFileSync(join(doomed.cwd, "pids"), "utf8")));
    await compute.kill();
    for (const pid of pids.slice(1)) process.kill(Number(pid), "SIGKILL");
    expect(await notice(/^No heartbeat from \.\/train\.sh \[job 4\].* through gpu07/)).toMatchObject({
      title: "root@login1",
      priority: 5,
    });
    expect(await login.texts("@root")).toHaveLength(5);
  }, 240_000);

  test("its mails become notices with the right level", async () => {
    const node = await startNode();
    const slurm = await startSlurm(node);
    const sbatch = (name, flags, command) =>
      slurm.output(
        `sbatch --parsable -o /dev/null -J '${name}' --mail-user '#jobs' ${flags} --wrap '${command}'`,
      );
    await sbatch("fine Failed", "--mail-type END", "true");
    await sbatch("broken", "--mail-type FAIL", "exit 7");
    await sbatch("sweep", "--mail-type END --array 0-2", "exit $SLURM_ARRAY_TASK_ID");
    const id = await sbatch("moved", "--mail-type BEGIN,END,REQUEUE --requeue", "sleep 600");
    await until(async () => (await node.texts("#jobs")).some((text) => text.includes("(moved) started")));
    await slurm.output(`scontrol requeue ${id}`);
    await until(async () => (await slurm.output(`squeue -h -j ${id} -o %t`)) === "PD");
    await slurm.output(`scancel ${id}`);
    const notices = async () =>
      (await node.history("#jobs"))
        .map(({ level, text }) => `${level} ${text.replace(/ \d+ \(/, " (").replace(/ after .*/, ".")}`)
        .sort();
    await expect
      .poll(notices, { timeout: 60_000 })
      .toEqual([
        "error Slurm job (broken) failed with exit code 7.",
        "error Slurm job array (sweep) ended, and some tasks failed, with exit codes up to 2.",
        "info Slurm job (fine Failed) completed.",
        "info Slurm job (moved) started.",
        "warn Slurm job (moved) was cancelled.",
        "warn Slurm job (moved) was requeued.",
      ]);
  });
});
