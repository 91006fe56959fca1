import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createSecureContext } from "node:tls";
import { usageError } from "../../command-line.js";
import { ChatError, codeOf, messageOf } from "../../errors.js";
import type { HttpSettings } from "../../integrations/http/server.js";
import { quoted } from "../../text/display.js";
import { fileError } from "../../text/files.js";
import { formatHostPort, type HostPort, parseHostPort } from "../../text/host-port.js";
import { defineCommand } from "../shared/command.js";
import { rejectEmpty } from "../shared/option-values.js";
import { warn } from "../shared/output.js";
import { stopSignal } from "../shared/stop-signal.js";

/** ntfy's own. */
const defaultPort = 2586;
/** A stop gives the requests in flight this long. */
const stopMs = 1000;

async function readTls(
  certFile: string | undefined,
  keyFile: string | undefined,
): Promise<HttpSettings["tls"]> {
  if (certFile === undefined && keyFile === undefined) return null;
  if (!certFile || !keyFile) throw usageError("TLS needs both --tls-cert FILE and --tls-key FILE.");
  const read = (path: string) =>
    readFile(path).catch((error) => Promise.reject(fileError("read", path, error)));
  const tls = { cert: await read(certFile), key: await read(keyFile) };
  try {
    if (tls.cert.length === 0 || tls.key.length === 0) throw new Error("One of them is empty");
    createSecureContext(tls);
    return tls;
  } catch (error) {
    throw usageError(
      `--tls-cert and --tls-key must be a certificate and its unencrypted key, as PEM. ${messageOf(error)}.`,
    );
  }
}

/** The name is looked up here, so that the address which is checked is the one that is listened on. */
async function findAddress(text: string, mayBePublic: boolean): Promise<HostPort> {
  if (/^\d+$/.test(text)) throw usageError(`--listen takes an address and a port, as in 127.0.0.1:${text}.`);
  const { host, port } = parseHostPort(text, defaultPort);
  const notFound = () => Promise.reject(usageError(`The host ${quoted(host)} has no address.`));
  const address = host && (await lookup(host).catch(notFound)).address;
  if (mayBePublic || /^(127\.|::1$)/.test(address)) return { host: address, port };
  throw usageError(
    `Without TLS, tokens would cross the network in the clear, so ${quoted(text)} is refused.\nListen on a loopback address such as 127.0.0.1:${port}, or give --tls-cert and --tls-key, or --insecure.`,
  );
}

function parseBaseUrl(text: string | undefined): string | undefined {
  if (text === undefined || (/^https?:\/\/[^\s?#]+$/.test(text) && URL.canParse(text)))
    return text?.replace(/\/+$/, "");
  throw usageError(`--base-url takes a URL such as https://chat.example.org, not ${quoted(text)}.`);
}

export default defineCommand({
  details:
    "A topic is a room, and dm-alice is @alice. Every request needs a token, as Bearer or as the Basic password, and acts as that token's user. " +
    "POST /TOPIC?template=alertmanager and ?template=grafana take those programs' webhooks.",
  options: {
    listen: { value: "ADDR:PORT", help: `Listen here (default: 127.0.0.1:${defaultPort}).` },
    "tls-cert": { value: "FILE", help: "Serve HTTPS with this certificate chain." },
    "tls-key": { value: "FILE", help: "Read the certificate's key from this file." },
    insecure: { help: "Listen beyond loopback without TLS." },
    "base-url": { value: "URL", help: "Start the links to attachments with this, as behind a proxy." },
  },
  examples: [
    "rdma-chat http --listen 127.0.0.1:2586",
    "rdma-chat http --listen :2586 --tls-cert chain.pem --tls-key key.pem",
  ],
  async run({ options, daemon }) {
    rejectEmpty("--listen", options.listen);
    const tls = await readTls(options["tls-cert"], options["tls-key"]);
    const address = await findAddress(
      options.listen ?? "127.0.0.1",
      tls !== null || options.insecure === true,
    );
    const baseUrl = parseBaseUrl(options["base-url"]);
    const { createHttpServer } = await import("../../integrations/http/server.js");
    const server = createHttpServer({ daemon, tls, baseUrl, log: warn });
    const where = formatHostPort({ ...address, host: address.host || "::" });
    await once(server.listen(address.port, address.host || undefined), "listening").catch((error) => {
      const problem = codeOf(error) === "EADDRINUSE" ? "Another program uses that port" : messageOf(error);
      throw new ChatError("unreachable", `Cannot listen on ${where}. ${problem}.`);
    });
    server.on("error", (error) => warn(`Cannot accept a connection: ${error.message}`));
    warn(`Listening on ${tls ? "https" : "http"}://${where}`);
    await stopSignal();
    await new Promise((resolve) => {
      server.close(resolve);
      setTimeout(resolve, stopMs);
    });
  },
});
