import { z } from "zod";

export const tokenSchema = z.object({
  id: z.string().describe("The token's id, which is not a secret."),
  user: z.string().describe("The user that the token acts as."),
  created: z.string(),
  expires: z.string(),
  sendOnly: z.boolean().describe("Whether the token can only send, and edit what it sent."),
  to: z
    .array(z.string())
    .nullable()
    .describe("The only targets that it can send to and read, or null if it is not limited."),
  label: z.string().nullable(),
});

/** What a token allows. It never holds the token itself. */
export type TokenInfo = z.infer<typeof tokenSchema>;
