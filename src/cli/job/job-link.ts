import { type Client, type ConnectOptions, connect } from "../../client/client.js";
import { codeOf, messageOf } from "../../errors.js";
import { warn } from "../shared/output.js";
import { sleep, withDaemonTimeout } from "../shared/timeouts.js";

/** At the end of a job, a daemon that is frozen or restarting gets this long. */
const lastCallMs = 3000;
const retryMs = 200;

/** A job's connection to its daemon. It connects on first use, and again after a failure. */
export class JobLink {
  #client: Promise<Client> | undefined;
  #wasConnected = false;
  readonly #warned = new Set<string>();

  constructor(private readonly daemon: ConnectOptions) {}

  client(): Promise<Client> {
    this.#client ??= connect(this.daemon).then(
      (client) => {
        this.#wasConnected = true;
        return client;
      },
      (error) => {
        this.#client = undefined;
        throw error;
      },
    );
    return this.#client;
  }

  /** Makes a call at the end of the job. It waits for a daemon that is restarting, but not for one that was never there. */
  async lastCall(call: (client: Client) => Promise<unknown>, restartMs = lastCallMs): Promise<void> {
    const deadline = performance.now() + restartMs;
    for (;;) {
      try {
        await withDaemonTimeout(this.client().then(call), lastCallMs);
        return;
      } catch (error) {
        if (codeOf(error) !== "no_daemon" || !this.#wasConnected || performance.now() > deadline) throw error;
        await sleep(retryMs);
      }
    }
  }

  /** Reports each kind of failure only once, because stderr is the job's own log. */
  warnOnce(what: string, error: unknown): void {
    if (this.#warned.has(what)) return;
    this.#warned.add(what);
    warn(`${what} ${messageOf(error).split("\n")[0]}`);
  }
}
