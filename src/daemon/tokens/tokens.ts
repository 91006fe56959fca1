import { randomBytes, timingSafeEqual } from "node:crypto";
import { z } from "zod";
import { pskOf, publicKeyOf } from "../../auth/token-keys.js";
import { ChatError } from "../../errors.js";
import { type TokenInfo, tokenSchema } from "../../protocol/api/tokens.js";
import {
  formatToken,
  idOfToken,
  insecureDaemonError,
  malformedTokenError,
  tokenRefused,
  unknownTokenError,
} from "../../protocol/model/token.js";
import { escapeControls } from "../../text/display.js";
import type { Blocks } from "../admin/blocks.js";
import type { Settings } from "../config/settings.js";
import { parseValue } from "../shared-state/record-value.js";
import type { SharedMap, SharedRecord } from "../shared-state/shared-map.js";
import { newId } from "../system/new-id.js";

const space = "token";
const keySchema = z.base64url().length(43);
const valueSchema = tokenSchema.omit({ id: true }).extend({ psk: keySchema, publicKey: keySchema });

/** What nodes keep of a token. It is enough to check a client, and not enough to be one. */
export interface StoredToken {
  info: TokenInfo;
  psk: Buffer;
  publicKey: string;
}

function parseRecord(record: SharedRecord | undefined): StoredToken | undefined {
  const parsed = parseValue(valueSchema, record);
  if (!record || !parsed) return undefined;
  const { psk, publicKey, ...info } = parsed;
  return { info: { id: record.key, ...info }, psk: Buffer.from(psk, "base64url"), publicKey };
}

const isLive = ({ final, expires }: SharedRecord) => !final && Date.now() < (expires ?? 0);

/** The cluster's tokens, which live in the shared map. A revocation is a token's record made final. */
export class Tokens {
  constructor(
    private readonly settings: Pick<Settings, "node" | "security">,
    private readonly map: Pick<SharedMap, "get" | "set" | "all" | "ownedBy" | "watch">,
    private readonly blocks: Pick<Blocks, "isBlocked">,
  ) {}

  /** Resolves once the token is on disk. This is the only time that the token itself is seen. */
  async create(
    grant: Pick<TokenInfo, "user" | "sendOnly" | "to" | "label">,
    lifeMs: number,
  ): Promise<TokenInfo & { token: string }> {
    this.#checkSecure();
    if (this.blocks.isBlocked(grant.user))
      throw new ChatError("forbidden", "An administrator has blocked you, so you cannot make tokens.");
    const id = newId();
    const token = formatToken(id, randomBytes(32).toString("hex"));
    const now = Date.now();
    const expires = now + lifeMs;
    const info = { ...grant, created: new Date(now).toISOString(), expires: new Date(expires).toISOString() };
    const keys = { psk: pskOf(token).toString("base64url"), publicKey: publicKeyOf(token) };
    const value = JSON.stringify({ ...info, ...keys });
    await this.map.set({ space, key: id, owner: grant.user, value, expires, final: false });
    return { id, token, ...info };
  }

  /** Returns the sorted ids of the tokens that are neither revoked nor expired: one user's, or else everyone's. */
  liveIds(user: string | undefined): string[] {
    const records = user === undefined ? this.map.all(space) : this.map.ownedBy(space, user);
    return records
      .filter(isLive)
      .map(({ key }) => key)
      .sort();
  }

  /** It also finds a token that is revoked or expired, so that its holder can be told which. */
  find(id: string): StoredToken | undefined {
    return parseRecord(this.map.get(space, id));
  }

  async revoke(id: string): Promise<void> {
    const record = this.map.get(space, id);
    if (!record) return;
    const { owner, value, expires } = record;
    await this.map.set({ space, key: id, owner, value, expires, final: true });
  }

  /** Returns what the token allows, or throws the reason why it is refused. */
  check(token: string): TokenInfo {
    this.#checkSecure();
    const id = idOfToken(token);
    if (id === null) throw malformedTokenError();
    const stored = this.find(id);
    if (!stored || !timingSafeEqual(stored.psk, pskOf(token))) throw unknownTokenError(this.settings.node);
    const refusal = this.refusalOf(stored.info);
    if (refusal) throw refusal;
    return stored.info;
  }

  /** Returns why a genuine token cannot be used now, or null if it can. */
  refusalOf({ id, user, expires }: TokenInfo): ChatError | null {
    const record = this.map.get(space, id);
    const remedy = "Make another with `rdma-chat token create`, on a node that runs the daemon.";
    if (record?.final) return tokenRefused("revoked", `The token ${id} has been revoked. ${remedy}`);
    if (!record || !isLive(record))
      return tokenRefused("expired", `The token ${id} expired at ${expires}. ${remedy}`);
    if (!this.blocks.isBlocked(user)) return null;
    return tokenRefused(
      "blocked",
      `An administrator has blocked ${escapeControls(user)}, so the token ${id} is suspended until the block ends.`,
    );
  }

  isRevoked(id: string): boolean {
    return this.map.get(space, id)?.final === true;
  }

  /** Calls back with the id of each token that is revoked, here or on another node. */
  onRevoked(listener: (id: string) => void): void {
    this.map.watch(space, ({ key, final }) => final && listener(key));
  }

  #checkSecure(): void {
    if (this.settings.security.mode === "insecure") throw insecureDaemonError(this.settings.node);
  }
}
