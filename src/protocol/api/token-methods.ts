import { z } from "zod";
import { limits } from "../../limits.js";
import { tokenSchema } from "./tokens.js";

// The methods that make, revoke and use tokens. They are part of `methods`.

const text = z.string().max(512);
const user = text.optional().describe("Takes only this user's tokens. It is of use to an administrator.");

export const tokenMethods = {
  "token.create": {
    does: "Makes a token that acts as you on any node. The answer is the only copy of it.",
    params: z.strictObject({
      lifeMs: z
        .int()
        .min(1)
        .max(limits.tokenLifeMs)
        .optional()
        .describe("How many milliseconds the token lasts. The default is 30 days."),
      sendOnly: z.boolean().optional().describe("Lets the token only send, and edit what it sent."),
      to: z
        .array(text)
        .min(1)
        .max(limits.targetsPerToken)
        .optional()
        .describe("Limits sending and reading to these targets."),
      label: z.string().max(limits.tokenLabelLength).optional().describe("A note of what it is for."),
    }),
    result: tokenSchema.extend({ token: z.string().describe("The token itself, which is a secret.") }),
  },
  "token.list": {
    does: "Returns a page of the tokens that are neither revoked nor expired, in order of id. You get your own, and an administrator gets everyone's.",
    params: z.strictObject({ user, after: text.optional().describe("Starts the page just after this id.") }),
    result: z.object({ tokens: z.array(tokenSchema), more: z.boolean() }),
  },
  "token.revoke": {
    does: "Revokes a token on every node, for good, and ends its connections. You can revoke your own, and an administrator can revoke anyone's.",
    params: z.strictObject({
      id: text.optional(),
      all: z.boolean().optional().describe("Revokes every token that `token.list` returns."),
      user,
    }),
    result: z.object({ revoked: z.array(z.string()).describe("The ids of the tokens.") }),
  },
  authenticate: {
    does: "Swaps your rights on this connection for those of a token, and ends whatever closing it would end, such as subscriptions, waits and uploads. Later requests wait for it. If it fails, the daemon closes the connection, so that they never run with your own rights. A connection that has a token cannot call it.",
    params: z.strictObject({ token: z.string() }),
    result: tokenSchema,
  },
} as const;
