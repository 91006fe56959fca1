import { readFileSync, statSync } from "node:fs";
import type { NatsAccess } from "../../integrations/nats/nats.js";
import { quoted } from "../../text/display.js";
import { fileError } from "../../text/files.js";
import { usageError } from "./arguments.js";
import type { OptionValues } from "./command.js";

/** The variables are the `nats` command's. A password or token has no flag, since `ps` shows flags to everyone. */
export const natsOptions = {
  nats: { value: "URL", repeats: true, help: "a NATS server, or several with commas ($NATS_URL)" },
  creds: { value: "FILE", help: "a credentials file ($NATS_CREDS)" },
  nkey: { value: "FILE", help: "a file with an nkey seed ($NATS_NKEY)" },
  user: { value: "NAME", help: "a NATS user ($NATS_USER); the password is $NATS_PASSWORD" },
  "tls-ca": { value: "FILE", help: "the authority that signed the servers' certificates ($NATS_CA)" },
  "tls-cert": { value: "FILE", help: "a client certificate ($NATS_CERT)" },
  "tls-key": { value: "FILE", help: "its private key ($NATS_KEY)" },
  "tls-first": { help: "start TLS before the server's greeting" },
} as const;

const secretFileBytes = 4 * 2 ** 20;

function readSecret(path: string | undefined): string | undefined {
  if (!path) return undefined;
  try {
    const stats = statSync(path);
    if (stats.size > secretFileBytes || stats.isCharacterDevice()) {
      throw usageError(`${quoted(path)} is too large to be a key or a certificate.`);
    }
    return readFileSync(path, "utf8")
      .replace(/^\ufeff/, "")
      .replaceAll("\r\n", "\n");
  } catch (error) {
    throw fileError("read", path, error);
  }
}

/** An error never shows the URL, which may hold a password. */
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

export function natsAccess(options: OptionValues<typeof natsOptions>, env = process.env): NatsAccess {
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
  if (!tls.cert !== !tls.key) throw usageError("--tls-cert and --tls-key go together.");
  const needsTls =
    urls.some(({ isTls }) => isTls) ||
    Object.values(tls).some((value) => value !== undefined && value !== false);
  return {
    servers: urls.map(({ server }) => server),
    // As in every NATS tool, a name with no password is a token.
    ...(name && password ? { user: name, password } : { token: name ?? (env.NATS_TOKEN || undefined) }),
    creds: readSecret(options.creds ?? env.NATS_CREDS),
    nkey: readSecret(options.nkey ?? env.NATS_NKEY),
    tls: needsTls ? tls : undefined,
  };
}
