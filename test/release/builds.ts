import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { describe, inject, test } from "vitest";
import { cleanUp, Program, type TestNode } from "../support/cluster.js";
import type { ProgramOptions } from "../support/program.js";

/** One built copy of the package: a release, or this checkout. */
export class Build {
  constructor(readonly root: string) {}

  get manifest() {
    return JSON.parse(readFileSync(join(this.root, "package.json"), "utf8"));
  }

  get daemonBin(): string {
    return this.bin("rdma-chatd");
  }

  bin(name: string): string {
    return join(this.root, this.manifest.bin[name]);
  }

  /** Loads "rdma-chat" or "rdma-chat/rdma" through the package's exports, as a user's program would. */
  load(specifier: string) {
    return createRequire(join(this.root, "package.json"))(specifier);
  }

  /** Runs one of the package's programs to its end. */
  exec(name: string, args: string[], options: ProgramOptions = {}) {
    return new Program(process.execPath, [this.bin(name), ...args], { input: "", ...options }).exited;
  }

  /** Starts this build's `rdma-chat` against a node. */
  spawn({ socket }: { socket: string }, args: string[], options: ProgramOptions = {}): Program {
    const env = { RDMA_CHAT_SOCKET: socket, ...options.env };
    return new Program(process.execPath, [this.bin("rdma-chat"), ...args], { input: "", ...options, env });
  }

  /** Runs this build's `rdma-chat ARGS --json`, which must succeed, and gives the objects that it printed. */
  async json(node: TestNode, args: string[], options?: ProgramOptions) {
    const program = this.spawn(node, [...args, "--json"], options);
    const { status, stderr } = await program.exited;
    if (status !== 0) throw new Error(`rdma-chat ${args.join(" ")} exited with ${status}: ${stderr}`);
    return program.json;
  }

  /** Connects this build's typed client, which closes with the test. */
  async connect({ socket }: { socket: string }) {
    const client = await this.load("rdma-chat").connect({ socket });
    cleanUp(() => client.close());
    return client;
  }
}

export class Release extends Build {
  /** Loads a module below src/. Only a release offers this, because its files never move. */
  internal(path: string) {
    return this.load(`./dist/src/${path}.js`);
  }
}

export const current = new Build(join(import.meta.dirname, "../.."));

/** Declares tests once for each release. A release that git lacks is skipped, except under CI. */
export function forEachRelease(declare: (release: Release) => void): void {
  for (const { version, root, missing } of inject("releases")) {
    describe(`release ${version}`, () => {
      if (root) return declare(new Release(root));
      test("is in the git history", ({ skip }) => {
        if (!process.env.CI) skip(missing);
        throw new Error(missing);
      });
    });
  }
}

export async function sendFile(client, to: string, bytes: Buffer, options = {}) {
  const file = { upload: await client.upload([bytes]), name: "data.bin" };
  return client.send(to, "a file", { file, ...options });
}

/** Says whether a message's file has these bytes. A failed comparison of large buffers would print them whole. */
export async function hasFile(client, id: string, bytes: Buffer): Promise<boolean> {
  const chunks: Buffer[] = [];
  for await (const chunk of client.download(id)) chunks.push(chunk);
  return Buffer.concat(chunks).equals(bytes);
}

/** Takes the next messages of a subscription, and leaves it open. */
export async function take(subscription, count: number) {
  const iterator = subscription[Symbol.asyncIterator]();
  const messages = [];
  while (messages.length < count) messages.push((await iterator.next()).value);
  return messages;
}
