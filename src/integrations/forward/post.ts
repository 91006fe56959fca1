import { unescape as decode } from "node:querystring";
import { EnvHttpProxyAgent, request } from "undici";
import { ChatError, codeOf, messageOf } from "../../errors.js";
import { limits } from "../../limits.js";
import { firstLine } from "../../text/excerpt.js";
import { version } from "../../version.js";
import type { Outcome } from "./destination.js";

const answerBytes = 4096;
const shownBytes = 200;
/** The message is not at fault in these. The two about credentials lose nothing while someone mends them. */
const temporaryStatuses = [401, 407, 408, 425, 429];

/** `Retry-After` holds either seconds or a date. */
function retryAfterMs(header: string | string[] | undefined): number | undefined {
  if (typeof header !== "string") return undefined;
  const ms = /^\d+(\.\d+)?$/.test(header.trim()) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return ms > 0 ? Math.min(ms, limits.retryAfterMs) : undefined;
}

function createAgent(): EnvHttpProxyAgent {
  try {
    // Many proxies allow a tunnel only to port 443, so a plain URL goes to them as an ordinary request.
    return new EnvHttpProxyAgent({ proxyTunnel: false });
  } catch {
    throw new ChatError(
      "invalid",
      "http_proxy and https_proxy must be URLs, such as http://proxy.example:3128.",
    );
  }
}

/** Posts to one URL, any part of which may be a secret except for its host. It follows no redirect. */
export class Poster {
  readonly #agent = createAgent();
  readonly #headers: Record<string, string> = { "user-agent": `rdma-chat/${version}` };
  readonly #secrets: string[];
  readonly #url: URL;

  constructor(url: URL) {
    const [user, password] = [decode(url.username), decode(url.password)];
    const login = Buffer.from(`${user}:${password}`).toString("base64");
    if (user || password) this.#headers.authorization = `Basic ${login}`;
    const parts = [
      ...url.pathname.split("/"),
      ...url.search.split(/[?&=]/),
      url.username,
      url.password,
      login,
    ];
    this.#secrets = parts.flatMap((part) => [part, decode(part)]).filter((part) => part.length >= 4);
    this.#secrets.sort((a, b) => b.length - a.length);
    this.#url = new URL(`${url.origin}${url.pathname}${url.search}`);
  }

  async post(headers: Record<string, string>, body: string): Promise<Outcome> {
    try {
      const answer = await request(this.#url, {
        method: "POST",
        headers: { ...this.#headers, ...headers },
        body,
        dispatcher: this.#agent,
        signal: AbortSignal.timeout(limits.forwardRequestMs),
      });
      const { statusCode: status } = answer;
      const text = await readStart(answer.body);
      if (status >= 200 && status < 300) return { state: "sent" };
      const reason = `It answered ${status}${text.trim() ? `: ${this.#withoutSecrets(text)}` : "."}`;
      if (status < 500 && !temporaryStatuses.includes(status)) return { state: "refused", reason };
      return { state: "failed", reason, afterMs: retryAfterMs(answer.headers["retry-after"]) };
    } catch (error) {
      const problem = this.#withoutSecrets(messageOf(error) || (codeOf(error) ?? "no reason given"));
      return { state: "failed", reason: `The request failed: ${problem}` };
    }
  }

  /** An error page often repeats the path that was asked for. */
  #withoutSecrets(text: string): string {
    const cleaned = this.#secrets.reduce((rest, secret) => rest.replaceAll(secret, "…"), text);
    return firstLine(cleaned, shownBytes);
  }
}

/** The status says whether the message arrived, so a body that breaks off is no failure. */
async function readStart(body: AsyncIterable<Buffer>): Promise<string> {
  let start = Buffer.alloc(0);
  try {
    for await (const chunk of body) {
      start = Buffer.concat([start, chunk]);
      if (start.length >= answerBytes) break;
    }
  } catch {
    return "";
  }
  return start.toString("utf8", 0, answerBytes);
}
