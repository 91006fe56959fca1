import { type ChildProcess, spawn } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import { mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { type Client, connect } from "../../client/index.js";
import { generalRoom } from "../../protocol/model/names.js";
import { sleep } from "../shared/timeouts.js";
import { endOf, keepTail } from "./child.js";
import type { Params, Result } from "./tasks.js";

const daemonProgram = fileURLToPath(new URL("../../../../bin/rdma-chatd.js", import.meta.url));
const textBytes = 256 * 1024;
const fileBytes = 2 ** 20;

const hashOf = (data: string | Buffer) => createHash("sha256").update(data).digest("hex");

/** A real daemon that shares no setting, key, port, socket or state with any other on this host. */
export class ScratchDaemon {
  #process: { child: ChildProcess; lastWords: Promise<Error> } | undefined;
  #client: Client | undefined;

  constructor(private readonly parentFolder: string) {}

  async start({ key, flags }: Params<"startDaemon">): Promise<void> {
    const folder = mkdtempSync(join(this.parentFolder, "d"));
    const path = (name: string) => join(folder, name);
    writeFileSync(path("key"), `${key}\n`, { mode: 0o600 });
    writeFileSync(path("config.toml"), "");
    const files = { config: "config.toml", "key-file": "key", "state-dir": "state", socket: "sock" };
    const fileFlags = Object.entries(files).flatMap(([flag, name]) => [`--${flag}`, path(name)]);
    const child = spawn(process.execPath, [daemonProgram, "--log-level", "warn", ...fileFlags, ...flags], {
      stdio: ["ignore", "pipe", "pipe"],
      env: { ...process.env, NOTIFY_SOCKET: undefined },
    });
    const log = keepTail(child.stdout, child.stderr);
    const lastWords = endOf(child).then((end) => new Error(`The scratch daemon ${end}.\n${log()}`.trim()));
    this.#process = { child, lastWords };
    while (!this.#client) {
      await this.#throwIfEnded();
      this.#client = await connect({ socket: path("sock") }).catch(() => sleep(100).then(() => undefined));
    }
  }

  /** Gives the transport of the link if it is up, and whatever the daemon says is wrong. */
  link(): Promise<Result<"link">> {
    return this.#use(async (client) => {
      const [{ peers }, { warnings }] = await Promise.all([
        client.call("peers", {}),
        client.call("status", {}),
      ]);
      return {
        transport: peers.find(({ state }) => state === "up")?.transport ?? null,
        problems: [...peers.flatMap(({ error }) => error ?? []), ...warnings],
      };
    });
  }

  /** Sends a random text and file, and waits until the other daemon has the message. */
  sendSample({ timeoutMs }: Params<"sendSample">): Promise<Result<"sendSample">> {
    return this.#use(async (client) => {
      const [text, bytes] = [randomBytes(textBytes / 2).toString("hex"), randomBytes(fileBytes)];
      const file = { upload: await client.upload([bytes]), name: "sample" };
      const { id } = await client.send(generalRoom, text, { file, wait: 1, timeoutMs });
      return { id, textHash: hashOf(text), fileHash: hashOf(bytes) };
    });
  }

  checkSample({ id, textHash, fileHash }: Params<"checkSample">): Promise<Result<"checkSample">> {
    return this.#use(async (client) => {
      const { text } = await client.call("message", { id });
      if (hashOf(text) !== textHash) throw new Error("The message arrived changed.");
      const chunks: Buffer[] = [];
      for await (const chunk of client.download(id)) chunks.push(chunk);
      if (hashOf(Buffer.concat(chunks)) !== fileHash) throw new Error("The file arrived changed.");
      return { textBytes, fileBytes };
    });
  }

  /** Its messages need not be saved, so it is killed without a clean shutdown. */
  async stop(): Promise<void> {
    this.#client?.close();
    this.#client = undefined;
    this.#process?.child.kill("SIGKILL");
    await this.#process?.lastWords;
  }

  async #throwIfEnded(): Promise<void> {
    const { child, lastWords } = this.#process ?? {};
    if (child && (child.exitCode !== null || child.signalCode !== null)) throw await lastWords;
  }

  /** If the daemon has crashed, its log says more than the client's error does. */
  async #use<T>(work: (client: Client) => Promise<T>): Promise<T> {
    if (!this.#client) throw new Error("No scratch daemon is running.");
    try {
      return await work(this.#client);
    } catch (error) {
      const crash = await Promise.race([this.#process?.lastWords, sleep(500)]);
      throw crash ?? error;
    }
  }
}
