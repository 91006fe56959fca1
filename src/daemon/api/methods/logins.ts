import type { Targets } from "../../messaging/targets.js";
import type { Session } from "../session.js";

/**
 * Wraps a handler, so that any login in its `to` that has to be looked up is replaced by its usual target. The
 * session's later requests are paused meanwhile, so that they cannot overtake this one.
 */
export function withLogins<Params extends { to?: string | string[] | undefined }, Result>(
  targets: Pick<Targets, "mayBeLogin" | "lookUpLogin">,
  handler: (params: Params, session: Session) => Result | Promise<Result>,
): (params: Params, session: Session) => Result | Promise<Result> {
  async function afterLookup(params: Params, session: Session, texts: string[]): Promise<Result> {
    const resume = session.pauseRequests();
    try {
      const found: string[] = [];
      for (const text of texts) found.push(await targets.lookUpLogin(text));
      return handler({ ...params, to: Array.isArray(params.to) ? found : found[0] }, session);
    } finally {
      resume();
    }
  }
  return (params, session) => {
    const texts = typeof params.to === "string" ? [params.to] : (params.to ?? []);
    return texts.some((text) => targets.mayBeLogin(text))
      ? afterLookup(params, session, texts)
      : handler(params, session);
  };
}
