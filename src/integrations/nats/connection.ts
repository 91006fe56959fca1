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
import type { BridgeLogger } from "./logger.js";
import { FatalError, retryWithBackoff } from "./retry.js";

export interface NatsAccess {
  /** Each is HOST:PORT, with no credentials in it. */
  servers: string[];
  user?: string | undefined;
  password?: string | undefined;
  token?: string | undefined;
  /** `creds`, `nkey` and the strings in `tls` are the contents of files, not their paths. */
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
    // Signing a dummy nonce finds a bad file here, where the error can name the flag.
    authenticator("trial");
    return authenticator;
  } catch {
    throw new FatalError(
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
  const checkIdentity = (name: string, certificate: PeerCertificate) => {
    const errors = (name === "localhost" ? hosts : [name]).map((host) =>
      checkServerIdentity(host, certificate),
    );
    return errors.includes(undefined) ? undefined : errors[0];
  };
  return tls && { ...tls, ...(servername && { servername }), checkServerIdentity: checkIdentity };
}

function explainConnectError(error: unknown, serverList: string): Error {
  if (error instanceof AuthorizationError) {
    return new FatalError(
      "forbidden",
      `NATS at ${serverList} refused the credentials. See --creds, --nkey and --user.`,
    );
  }
  const reason = messageOf(error).trim() || String(codeOf(error));
  if (/CERT|TLS|SSL|_SIGNATURE/.test(codeOf(error) ?? "") || reason.includes("'tls'")) {
    return new FatalError(
      "forbidden",
      `TLS with NATS at ${serverList} failed: ${reason}. See --tls-ca and --tls-cert.`,
    );
  }
  return new Error(reason);
}

/** Waits if the server is down. After the first connection, the NATS client reconnects by itself without limit. */
export function connectNats(access: NatsAccess, name: string, logger: BridgeLogger): Promise<NatsConnection> {
  const { servers, user, password, token } = access;
  const options: NodeConnectionOptions = {
    servers,
    name,
    user,
    pass: password,
    token,
    authenticator: authenticatorOf(access),
    tls: tlsOptions(access),
    // The client's own lookup asks only DNS, but clusters often keep their names in /etc/hosts.
    resolve: false,
    timeout: 10_000,
    maxReconnectAttempts: -1,
    reconnectTimeWait: 500,
    // This notices a silent server within half a minute. The default takes six minutes.
    pingInterval: 10_000,
    noAsyncTraces: true,
  };
  const serverList = servers.join(", ");
  return retryWithBackoff(`reach NATS at ${serverList}`, logger, () =>
    connect(options).catch((error) => Promise.reject(explainConnectError(error, serverList))),
  );
}

export async function watchConnection(
  nats: NatsConnection,
  logger: BridgeLogger,
  onLost: () => void,
): Promise<void> {
  for await (const status of nats.status()) {
    if (status.type === "disconnect") {
      logger({
        level: "warn",
        event: "disconnected",
        msg: `Lost the connection to NATS at ${status.server}.`,
      });
      onLost();
    } else if (status.type === "reconnect") {
      logger({ level: "info", event: "connected", msg: `Connected to NATS at ${status.server}.` });
    }
  }
}
