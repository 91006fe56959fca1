// The steps of `check-hosts`, in order, and what each needs from the earlier ones.
import { quoted } from "../../text/display.js";
import { version } from "../../version.js";
import { chooseAddresses } from "./addresses.js";
import { daemonsStep, discoveryStep } from "./daemon-steps.js";
import { recordFindings } from "./findings.js";
import type { Host } from "./host.js";
import {
  connectStep,
  describeSpeed,
  measureSpeed,
  messagesStep,
  type Path,
  perftestStep,
  readWriteStep,
  type Speed,
} from "./path-steps.js";
import { allOf, type Outcome, Skip, Step } from "./step.js";
import type { Finding } from "./tasks.js";

export interface CheckOptions {
  hosts: [Host, Host];
  /** The address, interface or device that the user chose for each host. */
  wanted: [string | undefined, string | undefined];
  /** The time limit of each step. */
  limitMs: number;
  stop: AbortSignal;
}

class Check {
  readonly #reached = new Set<Host>();
  readonly #findings = new Map<Host, Finding[]>();
  #path: Path | undefined;
  #speed: Speed | undefined;

  readonly #steps: Record<string, (step: Step) => Promise<string>> = {
    hosts: (step) => this.#logIn(step),
    devices: (step) => this.#examine(step),
    addresses: async () => this.#choosePath(),
    connect: (step) => connectStep(step, this.#needPath()),
    messages: (step) => messagesStep(step, this.#needPath()),
    "read-write": (step) => readWriteStep(step, this.#needPath()),
    daemons: (step) => daemonsStep(step, this.#needPath(), "rdma"),
    discovery: (step) => discoveryStep(step, this.#needPath()),
    speed: async (step) => {
      this.#speed = await measureSpeed(step, this.#needPath());
      return describeSpeed(this.#speed);
    },
    perftest: (step) => perftestStep(step, this.#needPath(), this.#speed),
  };

  constructor(private readonly options: CheckOptions) {}

  async *run(): AsyncGenerator<Outcome> {
    const { hosts, limitMs, stop } = this.options;
    try {
      for (const [name, work] of Object.entries(this.#steps)) {
        if (stop.aborted) return;
        const outcome = await new Step(limitMs).run(name, async (step) => work(step), stop);
        yield outcome;
        // The agent takes requests in order, so the next step gets a new worker without waiting here.
        if (outcome.status === "fail")
          for (const host of this.#reached) host.call("reset", {}).catch(() => {});
      }
    } finally {
      await Promise.all(hosts.map((host) => host.close(this.#reached.has(host))));
    }
  }

  async #logIn(step: Step): Promise<string> {
    const greet = async (host: Host) => {
      const hello = await step.call(host, "hello", { timeoutMs: this.options.limitMs });
      step.details.push(...hello.facts.map((fact) => `${host.name}: ${fact}`));
      if (hello.version !== version)
        throw new Error(`${host.name} has release ${quoted(hello.version)}. Install ${version} there too.`);
      this.#reached.add(host);
    };
    // One follows the other, because ssh may ask for a password.
    const [first, second] = this.options.hosts;
    const greeted = greet(first);
    await allOf([greeted, greeted.catch(() => {}).then(() => greet(second))]);
    return `rdma-chat ${version} runs on ${first.name} and ${second.name}.`;
  }

  async #examine(step: Step): Promise<string> {
    const examine = async (host: Host) => {
      const adapters = await step.call(host, "adapters", {}).catch((error: Error) => error);
      if (adapters instanceof Error) step.details.push(adapters.message);
      else step.details.push(...adapters.map((line) => `${host.name}: ${line}`));
      const findings = await step.call(host, "doctor", { timeoutMs: step.timeoutMs });
      this.#findings.set(host, findings);
      recordFindings(step, host.name, findings);
      recordFindings(step, host.name, await step.call(host, "selfChecks", {}));
    };
    const hosts = [...this.#reached];
    if (hosts.length === 0) throw new Skip("Neither host was reached.");
    await allOf(hosts.map(examine));
    return `RDMA works within ${hosts.map(({ name }) => name).join(", and within ")}.`;
  }

  #choosePath(): string {
    const { hosts, wanted } = this.options;
    if (this.#reached.size < 2) throw new Skip("It needs both hosts.");
    const portsOf = (index: 0 | 1) => ({
      name: hosts[index].name,
      findings: this.#findings.get(hosts[index]) ?? [],
      wanted: wanted[index],
    });
    const [first, second] = chooseAddresses(portsOf(0), portsOf(1));
    this.#path = [
      { host: hosts[0], address: first },
      { host: hosts[1], address: second },
    ];
    return `The path is from ${first} on ${hosts[0].name} to ${second} on ${hosts[1].name}.`;
  }

  #needPath(): Path {
    if (this.#path) return this.#path;
    throw new Skip(
      this.#reached.size < 2 ? "It needs both hosts." : "It needs an RDMA address on each host.",
    );
  }
}

/** Gives each step's outcome as it ends. After the last, or after `stop`, both hosts are cleaned up. */
export function runCheck(options: CheckOptions): AsyncGenerator<Outcome> {
  return new Check(options).run();
}
