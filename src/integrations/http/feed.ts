import type { IncomingMessage } from "node:http";
import type { Client, Message, SubscribeOptions, Subscription } from "../../client/index.js";
import { codeOf } from "../../errors.js";
import { limits } from "../../limits.js";
import { parseMessageId } from "../../protocol/model/ids.js";
import { belongsTo } from "../../protocol/model/visibility.js";
import { quoted } from "../../text/display.js";
import { parseDurationMs } from "../../text/units.js";
import { codes, HttpError } from "./errors.js";
import { controlEvent, messageEvent, type NtfyEvent } from "./events.js";
import { Parameters, parsePriority } from "./parameters.js";
import { targetOfTopic } from "./topics.js";

/** ntfy's own interval, which its clients count on. */
const keepaliveMs = 45_000;

async function startOf(
  client: Client,
  since: string | undefined,
  isPoll: boolean,
): Promise<SubscribeOptions> {
  if (since === "all" || (since === undefined && isPoll)) return { oldest: true };
  if (since === undefined || since === "none") return {};
  if (since === "latest") return { last: 1 };
  if (/^\d{1,11}$/.test(since)) return { since: new Date(Number(since) * 1000).toISOString() };
  if (parseMessageId(since)) {
    // As in ntfy, an id that is no longer stored gives all that is.
    return client.call("message", { id: since }).then(
      ({ cursor }) => ({ after: cursor }),
      (error) => (codeOf(error) === "not_found" ? { oldest: true } : Promise.reject(error)),
    );
  }
  try {
    return { since: new Date(Math.max(0, Date.now() - parseDurationMs(since))).toISOString() };
  } catch {
    throw new HttpError(
      codes.since,
      `${quoted(since)} is not a value for since. Give a duration, a Unix time, a message's id, all or latest.`,
    );
  }
}

function filterOf(parameters: Parameters): (event: NtfyEvent) => boolean {
  const priorities = parameters.list("priority").map(parsePriority);
  const tags = parameters.list("tags");
  const exact = (["id", "message", "title"] as const).map((field) => ({
    field,
    value: parameters.get(field),
  }));
  return (event) =>
    exact.every(({ field, value }) => value === undefined || event[field] === value) &&
    (priorities.length === 0 || priorities.includes(event.priority ?? 3)) &&
    tags.every((tag) => event.tags?.includes(tag));
}

/** One subscriber's events, whichever way they travel. Closing its client ends it. */
export class Feed {
  private constructor(
    private readonly topics: string,
    private readonly isPoll: boolean,
    private readonly subscription: Subscription,
    private readonly toEvent: (message: Message) => NtfyEvent | null,
  ) {}

  /** It throws before anything is sent if the request is wrong, or if the token may not read a topic. */
  static async open(
    client: Client,
    request: IncomingMessage,
    topics: string,
    baseUrl: string,
  ): Promise<Feed> {
    const parameters = new Parameters(request);
    const names = [...new Set(topics.split(","))];
    if (names.length > limits.targetsPerSubscription)
      throw new HttpError(
        codes.topic,
        `One request can take at most ${limits.targetsPerSubscription} topics.`,
      );
    const matches = filterOf(parameters);
    const isPoll = /^(1|yes|true)$/i.test(parameters.get("poll") ?? "");
    const targets: string[] = [];
    for (const name of names) targets.push((await client.call("resolve", { to: targetOfTopic(name) })).to);
    const start = await startOf(client, parameters.get("since"), isPoll);
    const subscription = await client.subscribe({ to: targets, ...start, follow: !isPoll, present: false });
    const { user, node } = await client.call("status", {});
    return new Feed(topics, isPoll, subscription, (message) => {
      if (message.replaces !== undefined || message.deleted) return null;
      const topic = names[targets.findIndex((target) => belongsTo(message, target, { user, node }))];
      const event = messageEvent(message, topic ?? topics, baseUrl);
      return matches(event) ? event : null;
    });
  }

  /** `write` may return a promise, which holds the next event back until the subscriber has room for it. */
  async pipeTo(write: (event: NtfyEvent) => Promise<unknown> | undefined): Promise<void> {
    const keepalive = () => write(controlEvent("keepalive", this.topics))?.catch(() => {});
    const timer = this.isPoll ? undefined : setInterval(keepalive, keepaliveMs);
    try {
      if (!this.isPoll) await write(controlEvent("open", this.topics));
      for await (const message of this.subscription) {
        const event = this.toEvent(message);
        if (event) await write(event);
      }
    } finally {
      clearInterval(timer);
    }
  }
}
