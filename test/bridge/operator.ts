import { nkeys } from "@nats-io/transport-node";

const base64url = (value: object) => Buffer.from(JSON.stringify(value)).toString("base64url");

function jwt(issuer, subject, claims: object): string {
  const body = {
    iss: issuer.getPublicKey(),
    sub: subject.getPublicKey(),
    iat: 1,
    nats: { version: 2, ...claims },
  };
  const signed = `${base64url({ typ: "JWT", alg: "ed25519-nkey" })}.${base64url(body)}`;
  return `${signed}.${Buffer.from(issuer.sign(Buffer.from(signed))).toString("base64url")}`;
}

/** What `nsc` would make: a server config that trusts a new operator, and the credentials file of one user. */
export function newOperator(): { config: string; creds: string } {
  const [operator, system, account, user] = [
    nkeys.createOperator(),
    nkeys.createAccount(),
    nkeys.createAccount(),
    nkeys.createUser(),
  ];
  const unlimited = { subs: -1, data: -1, payload: -1 };
  const limits = { ...unlimited, conn: -1, disk_storage: -1, mem_storage: -1, streams: -1, consumer: -1 };
  const accounts = {
    [system.getPublicKey()]: jwt(operator, system, { type: "account" }),
    [account.getPublicKey()]: jwt(operator, account, { type: "account", limits }),
  };
  const block = (name: string, text: string) =>
    `-----BEGIN ${name}-----\n${text}\n------END ${name}------\n\n`;
  return {
    config: `operator: "${jwt(operator, operator, { type: "operator" })}"
      system_account: "${system.getPublicKey()}"
      resolver: MEMORY
      resolver_preload: ${JSON.stringify(accounts)}`,
    creds:
      block("NATS USER JWT", jwt(account, user, { type: "user", ...unlimited })) +
      block("USER NKEY SEED", Buffer.from(user.getSeed()).toString()),
  };
}
