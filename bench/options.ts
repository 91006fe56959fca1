import { isIP } from "node:net";
import { parseArgs } from "node:util";
import { loads } from "./load/loads.js";
import { jobs } from "./load/tenfold.js";
import { canActAsOthers } from "./load/users.js";
import { fullPlan, type Plan } from "./rounds.js";

export const groups = {
  host: [
    "latency",
    "rate",
    "growth",
    "start",
    "catch-up",
    "idle",
    "fan-out",
    "file",
    "transfer",
    "mentions",
    "progress",
  ],
  load: ["noisy", "tenfold", "tokens"],
  lab: ["library", "daemons"],
  programs: ["send", "ui", "sweep", "model"],
} as const;

export type Name = (typeof groups)[keyof typeof groups][number];

export const usage = `usage: npm run bench -- [ROW | GROUP]... [OPTION]...

${Object.entries(groups)
  .map(([group, names]) => `  ${group.padEnd(10)}${names.join(", ")}`)
  .join("\n")}

With no row or group: host, lab and, for root, load. With --host, the lab's rows alone.
The load rows act as several users, so they need root.

  --host [SSH=]ADDRESS  twice: two real hosts in the lab's place, by their RDMA addresses. SSH is
                        the name to log in by, if that differs. Both need this checkout and this
                        Node at the same paths, and nats-server and perftest
  --dir DIR             where servers keep their state (/var/tmp)
  --rounds N            rounds of each row (${fullPlan.rounds})
  --messages N          the large store; other counts shrink and grow with it (${fullPlan.messages})
  --links N             links of the idle daemon (${fullPlan.links})
  --only PART           only this part of noisy or tenfold; may be repeated
                        noisy: ${Object.keys(loads).join(", ")}
                        tenfold: ${Object.keys(jobs).join(", ")}
  --json                an object a row, in place of the table

It exits 1 if a target is missed, and 2 if it could not measure.`;

export interface Options {
  names: Set<Name>;
  hosts: { ssh: string; address: string }[];
  dir: string;
  plan: Plan;
  only: string[];
  json: boolean;
  help: boolean;
}

function namesFor(word: string): readonly Name[] {
  for (const [group, names] of Object.entries(groups)) {
    const found = names.filter((name) => word === group || word === name);
    if (found.length > 0) return found;
  }
  throw new Error(`There is no row or group "${word}". --help lists them.`);
}

function parseHost(text: string): Options["hosts"][number] {
  const [ssh = "", address = ssh] = text.split("=");
  if (isIP(address) && /^[^-]/.test(ssh)) return { ssh, address };
  throw new Error(`--host takes the IP address of an RDMA interface, as in gpu01=192.0.2.1, not "${text}".`);
}

export function parseOptions(args: string[]): Options {
  const [text, toggle] = [{ type: "string" }, { type: "boolean", default: false }] as const;
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      host: { ...text, multiple: true, default: [] },
      dir: { ...text, default: "/var/tmp" },
      only: { ...text, multiple: true, default: [] },
      rounds: text,
      messages: text,
      links: text,
      json: toggle,
      help: toggle,
    },
  });
  const count = (name: keyof Plan) => {
    const value = Number(values[name] ?? fullPlan[name]);
    if (Number.isSafeInteger(value) && value > 0) return value;
    throw new Error(`--${name} takes a whole number from 1 up.`);
  };
  const hosts = values.host.map(parseHost);
  if (hosts.length !== 0 && hosts.length !== 2) throw new Error("Give --host twice, once for each end.");
  const usual = hosts.length > 0 ? ["lab"] : ["host", "lab", ...(canActAsOthers ? ["load"] : [])];
  const names = new Set((positionals.length > 0 ? positionals : usual).flatMap(namesFor));
  if (!canActAsOthers && groups.load.some((name) => names.has(name)))
    throw new Error("The rows noisy, tenfold and tokens act as several users. Run them as root.");
  const parts = [
    ...(names.has("noisy") ? Object.keys(loads) : []),
    ...(names.has("tenfold") ? Object.keys(jobs) : []),
  ];
  const unknown = values.only.find((part) => !parts.includes(part));
  if (unknown !== undefined) throw new Error(`These rows have no part "${unknown}". --help lists them.`);
  return {
    ...values,
    hosts,
    names,
    plan: { rounds: count("rounds"), messages: count("messages"), links: count("links") },
  };
}
