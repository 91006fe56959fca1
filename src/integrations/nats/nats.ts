import { isIP } from "node:net";
import { checkServerIdentity, type PeerCertificate } from "node:tls";
import {
  type Authenticator,
  AuthorizationError,
  connect,
  credsAuthenticator,
  type NatsConnection,
  type NodeConnectionOptions,
  nkeyAuthenticator,
} from "@nats-io/transport-node";
import { codeOf, messageOf } from "../../errors.js";
import type { Log } from "./log.js";
import { keepTrying, Refusal } from "./retry.js";

export interface NatsAccess {
  /** Each HOST:PORT, with no credentials in it. */
  servers: string[];
  user?: string | undefined;
  password?: string | undefined;
  token?: string | undefined;
  /** These, and those of `tls`, are the files' contents. */
  creds?: string | undefined;
  nkey?: string | undefined;
  /** If set, TLS is required. */
  tls?:
    | {
        ca?: string | undefined;
        cert?: string | undefined;
        key?: string | undefined;
        handshakeFirst?: boolean;
      }
    | undefined;
}

function authenticatorOf({ creds, nkey }: NatsAccess): Authenticator | undefined {
  if (creds === undefined && nkey === undefined) return undefined;
  try {
    const seed = /^SU[A-Z2-7]+/m.exec(nkey ?? "")?.[0] ?? "none";
    const authenticator =
      creds === undefined ? nkeyAuthenticator(Buffer.from(seed)) : credsAuthenticator(Buffer.from(creds));
    authenticator("trial");
    return authenticator;
  } catch {
    throw new Refusal(
      "invalid",
      creds === undefined
        ? "The --nkey file holds no user seed (SU...)."
        : "The --creds file is not a NATS credentials file.",
    );
  }
}

function tlsOptions({ servers, tls }: NatsAccess) {
  const hosts = [...new Set(servers.map((server) => server.replace(/^\[|\]?:\d+$/g, "")))];
  const [servername] = hosts.length === 1 ? hosts.filter((host) => !isIP(host)) : [];
  // For a server given by its address, the client would check the certificate against the name "localhost".
  const check = (name: string, certificate: PeerCertificate) => {
    const faults = (name === "localhost" ? hosts : [name]).map((host) =>
      checkServerIdentity(host, certificate),
    );
    return faults.includes(undefined) ? undefined : faults[0];
  };
  return tls && { ...tls, ...(servername && { servername }), checkServerIdentity: check };
}

function explain(error: unknown, where: string): Error {
  if (error instanceof AuthorizationError) {
    return new Refusal(
      "forbidden",
      `NATS at ${where} refused the credentials. See --creds, --nkey and --user.`,
    );
  }
  const reason = messageOf(error).trim() || String(codeOf(error));
  if (/CERT|TLS|SSL|_SIGNATURE/.test(codeOf(error) ?? "") || reason.includes("'tls'")) {
    return new Refusal(
      "forbidden",
      `TLS with NATS at ${where} failed: ${reason}. See --tls-ca and --tls-cert.`,
    );
  }
  return new Error(reason);
}

/** Waits for a server that is down. Once connected, the client reconnects by itself for ever. */
export function connectNats(access: NatsAccess, name: string, log: Log): Promise<NatsConnection> {
  const { servers, user, password, token } = access;
  const options: NodeConnectionOptions = {
    servers,
    name,
    user,
    pass: password,
    token,
    authenticator: authenticatorOf(access),
    tls: tlsOptions(access),
    // The client's own look-up asks DNS alone, and clusters keep their names in /etc/hosts.
    resolve: false,
    timeout: 10_000,
    maxReconnectAttempts: -1,
    reconnectTimeWait: 500,
    // Finds a server that went silent in half a minute; the default takes six.
    pingInterval: 10_000,
    noAsyncTraces: true,
  };
  const where = servers.join(", ");
  return keepTrying(`reach NATS at ${where}`, log, () =>
    connect(options).catch((error) => Promise.reject(explain(error, where))),
  );
}

export async function reportStatus(nats: NatsConnection, log: Log, onLost: () => void): Promise<void> {
  for await (const status of nats.status()) {
    if (status.type === "disconnect") {
      log({ level: "warn", event: "disconnected", msg: `Lost NATS at ${status.server}.` });
      onLost();
    } else if (status.type === "reconnect") {
      log({ level: "info", event: "connected", msg: `Connected to NATS at ${status.server}.` });
    }
  }
}
