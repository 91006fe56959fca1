import type { SharedDraft, SharedRecord } from "../src/daemon/shared-state/shared-map.js";
import { ChatError } from "../src/errors.js";
import { check } from "./checker.js";
import type { SimCluster } from "./cluster.js";
import { DiskFullError } from "./disk.js";
import type { SimNode } from "./node.js";

export const dayMs = 24 * 3_600_000;
export const tokenLifeMs = 20 * dayMs;
export const topicKeys = ["a", "b", "c", "d"];

interface AcceptedWrite {
  record: SharedRecord;
  node: SimNode;
  diskGeneration: number;
}

/** Clients that use the shared map: they set and remove topics, and make and revoke tokens. */
export class SharedWorkload {
  /** The writes that were answered as durable. */
  readonly accepted: AcceptedWrite[] = [];
  /** The keys of the revocations that each run of a daemon has had. */
  readonly #revocationsSeen = new WeakMap<object, Set<string>>();
  #count = 0;

  constructor(private readonly cluster: SimCluster) {}

  writeAtRandom(node: SimNode): void {
    const { random } = this.cluster;
    node.process.handle(() => {
      const action = random.pick(["set", "set", "remove", "create", "create", "revoke"] as const);
      if (action === "revoke") this.revokeSome(node);
      else if (action !== "create") this.setTopic(node, random.pick(topicKeys), action === "remove");
      else for (let left = random.chance(0.1) ? 12 : 1; left > 0; left--) this.createToken(node);
    });
  }

  /** Returns the value that it wrote. */
  setTopic(node: SimNode, key: string, remove = false): string | null {
    const value = remove ? null : JSON.stringify(`topic ${++this.#count}`);
    this.#write(node, { space: "topic", key, owner: `owner of ${key}`, value, expires: null, final: false });
    return value;
  }

  /** Some tokens are large, so that a push or a pull needs several bodies. */
  createToken(node: SimNode, owner = this.cluster.random.pick(["alice", "bob"])): string {
    const key = `token ${++this.#count}`;
    const value = JSON.stringify(key.padEnd(this.cluster.random.chance(0.03) ? 60_000 : 0));
    const expires = node.process.now() + tokenLifeMs;
    this.#write(node, { space: "token", key, owner, value, expires, final: false });
    return key;
  }

  revokeSome(node: SimNode): void {
    const tokens = node.shared?.map.all("token") ?? [];
    if (tokens.length > 0) this.revoke(node, this.cluster.random.pick(tokens).key);
  }

  revoke(node: SimNode, key: string): void {
    const token = node.shared?.map.get("token", key);
    if (!token) return;
    this.#write(node, { ...token, value: null, final: true });
    check(
      node.shared?.map.get("token", key)?.final,
      "revocation",
      () => `${node.name} did not revoke ${key}.`,
    );
    // A node that has not heard of the revocation may rewrite the token, with a higher version.
    const other = this.cluster.random.pick(this.cluster.nodes);
    other.process.handle(() => {
      const copy = other.shared?.map.get("token", key);
      if (copy && !copy.final) this.#write(other, { ...copy, value: '"relabelled"' });
    });
  }

  /** Until the tokens expire, a running daemon must keep every revocation that it has had. */
  checkRevocationsKept(): void {
    for (const { name, shared } of this.cluster.nodes) {
      if (!shared) continue;
      const seen = this.#revocationsSeen.get(shared) ?? new Set();
      this.#revocationsSeen.set(shared, seen);
      for (const key of seen)
        check(
          shared.map.get("token", key)?.final,
          "revocation",
          () => `${name} has lost the revocation of ${key}.`,
        );
      for (const { key, final } of shared.map.all("token")) if (final) seen.add(key);
    }
  }

  #write(node: SimNode, draft: SharedDraft): void {
    const { shared, diskGeneration } = node;
    if (!shared) return;
    this.cluster.trace(() => `${node.name} sets ${draft.space} ${draft.key} to ${draft.value?.slice(0, 20)}`);
    let record: SharedRecord | undefined;
    try {
      shared.map.write(draft, () => record && this.accepted.push({ record, node, diskGeneration }));
      record = shared.map.get(draft.space, draft.key);
    } catch (error) {
      const isRefusal = error instanceof ChatError && ["limit", "storage"].includes(error.code);
      if (!isRefusal && !(error instanceof DiskFullError)) throw error;
    }
  }
}
