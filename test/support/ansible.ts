import { writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { tempDir } from "./cleanup.js";
import { Program } from "./program.js";

export interface Rollout {
  /** Each node's own variables, which say how to reach it. */
  hosts: Record<string, object>;
  vars: object;
  flags?: string[];
  /** A command line to put in front of ansible-playbook. */
  wrapper?: string[];
}

/** Runs the shipped playbook with the real Ansible, and none of this machine's settings for it. */
export async function rollOut({ hosts, vars, flags = [], wrapper = [] }: Rollout) {
  const folder = tempDir();
  const [inventory, config] = [join(folder, "inventory.json"), join(folder, "ansible.cfg")];
  const common = { ansible_python_interpreter: "/usr/bin/python3", ansible_pipelining: true };
  writeFileSync(inventory, JSON.stringify({ rdma_chat: { hosts, vars: { ...common, ...vars } } }));
  writeFileSync(config, "[defaults]\nnocolor = true\n");
  const playbook = resolve("packaging/ansible/rollout.yml");
  const [command, ...args] = [...wrapper, "ansible-playbook", "--inventory", inventory, ...flags, playbook];
  const env = { ANSIBLE_CONFIG: config, ANSIBLE_HOME: folder, LC_ALL: "C.UTF-8" };
  const { status, stdout, stderr } = await new Program(command, args, { input: "", env }).exited;
  return { status, output: stdout + stderr, ...parse(stdout) };
}

/** Lists the tasks that changed something or failed, in order, each as "NODE: TASK". */
function parse(stdout: string) {
  const lists = { changed: [] as string[], failed: [] as string[] };
  let task = "";
  for (const line of stdout.split("\n")) {
    task = /^TASK \[(?:rdma_chat : )?(.*)\]/.exec(line)?.[1] ?? task;
    const [, result, node] = /^(changed|fatal): \[(\w+)/.exec(line) ?? [];
    if (result) lists[result === "changed" ? "changed" : "failed"].push(`${node}: ${task}`);
  }
  return lists;
}
