import { ChatError } from "../../../errors.js";
import { defaultTokenLifeMs, limits } from "../../../limits.js";
import type { Params } from "../../../protocol/api/methods.js";
import type { TokenInfo } from "../../../protocol/api/tokens.js";
import { isId } from "../../../protocol/model/ids.js";
import { formatTarget } from "../../../protocol/model/names.js";
import { wellFormed } from "../../../text/well-formed.js";
import type { Administration } from "../../admin/administration.js";
import type { Targets } from "../../messaging/targets.js";
import type { Tokens } from "../../tokens/tokens.js";
import type { Handlers } from "../handlers.js";
import type { Session } from "../session.js";
import { withLogins } from "./logins.js";

interface TokenServices {
  tokens: Tokens;
  targets: Targets;
  admin: Pick<Administration, "administrators" | "log" | "userNames">;
  authenticate(session: Session, token: TokenInfo): Promise<TokenInfo>;
}

export function tokenMethods(
  services: TokenServices,
): Handlers<"token.create" | "token.list" | "token.revoke" | "authenticate"> {
  const { tokens, targets, admin } = services;
  const infoOf = (id: string) => tokens.find(id)?.info ?? [];

  async function scopeOf(texts: string[]): Promise<string[]> {
    const scope = new Set<string>();
    for (const text of texts) {
      const target = targets.resolve(text);
      if (targets.mayBeTypo(text, target)) await targets.checkForTypo(text, target);
      scope.add(formatTarget(target));
    }
    return [...scope];
  }

  /** Returns the user whose tokens the call is about, or undefined for everyone's. */
  async function ownerFor(session: Session, named: string | undefined): Promise<string | undefined> {
    const { user } = session.reader;
    if (named === user) return user;
    if (await admin.administrators.isAdministrator(session)) {
      return named === undefined ? undefined : (await admin.userNames.resolve(named)).user;
    }
    if (named === undefined) return user;
    throw new ChatError("forbidden", "Only an administrator may list or revoke other people's tokens.");
  }

  function findToRevoke(id: string, owner: string | undefined): TokenInfo {
    // The text is not quoted, because it may be most of a token.
    if (!isId(id))
      throw new ChatError("invalid", "That is not a token's id. `rdma-chat token list` shows them.");
    const info = tokens.find(id)?.info;
    if (info && (owner === undefined || info.user === owner)) return info;
    throw new ChatError(
      "not_found",
      `This node knows no token ${id} that you may revoke. \`rdma-chat token list\` shows the ids.`,
    );
  }

  return {
    "token.create": withLogins(targets, async (params: Params<"token.create">, { reader }) => {
      const to = params.to ? await scopeOf(params.to) : null;
      const label = params.label === undefined ? null : wellFormed(params.label);
      const grant = { user: reader.user, sendOnly: params.sendOnly ?? false, to, label };
      return tokens.create(grant, params.lifeMs ?? defaultTokenLifeMs);
    }),

    async "token.list"({ user, after = "" }, session) {
      const ids = tokens.liveIds(await ownerFor(session, user)).filter((id) => id > after);
      return {
        tokens: ids.slice(0, limits.pageTokens).flatMap(infoOf),
        more: ids.length > limits.pageTokens,
      };
    },

    async "token.revoke"({ id, all = false, user }, session) {
      if (all === (id !== undefined)) throw new ChatError("invalid", "Give either an id or `all`.");
      const caller = session.reader.user;
      const owner = await ownerFor(session, user);
      const revoked = id === undefined ? tokens.liveIds(owner) : [findToRevoke(id, owner).id];
      // On a full disk a revocation fails but still takes effect, so it is logged whatever the outcome.
      const work: Promise<unknown>[] = revoked.map((each) => tokens.revoke(each));
      const others = revoked.flatMap(infoOf).filter((info) => info.user !== caller);
      if (others.length > 0) {
        const subject = all ? `every token${owner ? ` of ${owner}` : ""}` : `${id} of ${others[0]?.user}`;
        work.push(admin.log.record(caller, "revoke", subject));
      }
      await Promise.all(work);
      return { revoked };
    },

    authenticate: ({ token }, session) => services.authenticate(session, tokens.check(token)),
  };
}
