import { readFileSync, statSync } from "node:fs";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { usageError } from "../../command-line.js";
import type { NatsAccess } from "../../integrations/nats/connection.js";
import { quoted } from "../../text/display.js";
import { fileError } from "../../text/files.js";
import type { OptionValues } from "./command.js";

/**
 * The environment variables are the ones that the `nats` command uses. There is no flag for a password or
 * a token, because `ps` shows flags to everyone.
 */
export const natsOptions = {
  nats: {
    value: "URL",
    repeatable: true,
    help: "Use this NATS server, or several separated by commas ($NATS_URL).",
  },
  creds: { value: "FILE", help: "Log in with this credentials file ($NATS_CREDS)." },
  nkey: { value: "FILE", help: "Log in with the nkey seed in this file ($NATS_NKEY)." },
  user: { value: "NAME", help: "Log in as this user ($NATS_USER), with the password in $NATS_PASSWORD." },
  "tls-ca": { value: "FILE", help: "Trust the certificate authority in this file ($NATS_CA)." },
  "tls-cert": { value: "FILE", help: "Present this client certificate ($NATS_CERT)." },
  "tls-key": { value: "FILE", help: "Use this private key for the client certificate ($NATS_KEY)." },
  "tls-first": { help: "Start TLS before the server's greeting." },
} as const;

const maxSecretFileBytes = 4 * 2 ** 20;

function readSecret(path: string | undefined): string | undefined {
  if (!path) return undefined;
  try {
    const stats = statSync(path);
    if (stats.size > maxSecretFileBytes || stats.isCharacterDevice()) {
      throw usageError(`${quoted(path)} is too large to be a key or a certificate.`);
    }
    return legacyHookDecode(readFileSync(path)).replaceAll("\r\n", "\n");
  } catch (error) {
    throw fileError("read", path, error);
  }
}

/** The error never shows the URL, because it may contain a password. */
function parseUrl(text: string) {
  try {
    const url = new URL(text.includes("://") ? text : `nats://${text}`);
    if (!["nats:", "tls:"].includes(url.protocol) || !url.hostname || url.pathname.length > 1)
      throw new TypeError();
    const [user, password] = [url.username, url.password].map(
      (part) => decodeURIComponent(part) || undefined,
    );
    return { server: `${url.hostname}:${url.port || 4222}`, isTls: url.protocol === "tls:", user, password };
  } catch {
    throw usageError("--nats takes nats://HOST[:PORT] or tls://HOST[:PORT].");
  }
}

export function parseNatsOptions(options: OptionValues<typeof natsOptions>, env = process.env): NatsAccess {
  const lists = options.nats ?? [env.NATS_URL ?? ""];
  const urls = lists
    .flatMap((list) => list.split(/[\s,]+/))
    .filter(Boolean)
    .map(parseUrl);
  if (urls.length === 0) throw usageError("Name the NATS server, as in --nats nats://nats1:4222.");
  const login = urls.find(({ user }) => user);
  const password = login?.password ?? (env.NATS_PASSWORD || undefined);
  const name = options.user ?? login?.user ?? (env.NATS_USER || undefined);
  if (options.user && !password) throw usageError("--user needs its password in $NATS_PASSWORD.");
  const tls = {
    ca: readSecret(options["tls-ca"] ?? env.NATS_CA),
    cert: readSecret(options["tls-cert"] ?? env.NATS_CERT),
    key: readSecret(options["tls-key"] ?? env.NATS_KEY),
    handshakeFirst: options["tls-first"] ?? false,
  };
  if (!tls.cert !== !tls.key) throw usageError("--tls-cert and --tls-key must be given together.");
  const needsTls =
    urls.some(({ isTls }) => isTls) ||
    Object.values(tls).some((value) => value !== undefined && value !== false);
  return {
    servers: urls.map(({ server }) => server),
    // As in every NATS tool, a user name with no password is treated as a token.
    ...(name && password ? { user: name, password } : { token: name ?? (env.NATS_TOKEN || undefined) }),
    creds: readSecret(options.creds ?? env.NATS_CREDS),
    nkey: readSecret(options.nkey ?? env.NATS_NKEY),
    tls: needsTls ? tls : undefined,
  };
}
