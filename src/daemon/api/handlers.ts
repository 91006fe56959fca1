import type { Method, Params, Result } from "../../protocol/api/methods.js";
import type { Session } from "./session.js";

/** The handlers of some API methods, or by default of all. Each receives parameters that have passed their schema. */
export type Handlers<Names extends Method = Method> = {
  [M in Names]: (params: Params<M>, session: Session) => Result<M> | Promise<Result<M>>;
};
