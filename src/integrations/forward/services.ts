// The HTTP services that a forwarder posts to, each within its documented limits.
import { truncate } from "../../text/excerpt.js";
import type { Destination } from "./destination.js";
import { jsonOf, notificationOf } from "./notification.js";
import { Poster } from "./post.js";

/** ntfy turns a body of 4,096 bytes or more into an attachment, and takes 512 bytes of tags. */
const ntfyBodyBytes = 4000;
const ntfyTagBytes = 400;
const ntfyPriorities = { info: "3", warn: "4", error: "5" };
/** Slack advises at most 4,000 characters, and one message a second. */
const slackLength = 4000;
const slackSpacingMs = 1000;
const json = { "content-type": "application/json" };

/** Anything but plain ASCII is encoded as RFC 2047 says. So is text that ntfy would take for such an encoding. */
function headerValue(text: string): string {
  return /^[ -~]*$/.test(text) && !text.includes("=?")
    ? text
    : `=?UTF-8?B?${Buffer.from(text).toString("base64")}?=`;
}

function tagsThatFit(tags: readonly string[]): string {
  let bytes = 0;
  const fits = (tag: string) => {
    bytes += Buffer.byteLength(tag) + 1;
    return bytes <= ntfyTagBytes;
  };
  return tags
    .map((tag) => tag.replace(/[,\p{Cc}]/gu, " "))
    .filter(fits)
    .join(",");
}

function ntfy(url: URL): Destination {
  const poster = new Poster(url);
  return {
    name: `ntfy at ${url.host}`,
    spacingMs: 0,
    deliver(batch) {
      const { title, body, level, tags } = notificationOf(batch, ntfyBodyBytes);
      const headers = {
        "content-type": "text/plain; charset=utf-8",
        title: headerValue(title),
        priority: ntfyPriorities[level],
        ...(tags.length > 0 && { tags: headerValue(tagsThatFit(tags)) }),
      };
      return poster.post(headers, body);
    },
  };
}

/** Slack pings only for markup in angle brackets. Mattermost and others also ping for the bare words, so those are broken up. */
function escapeForSlack(text: string): string {
  const entities: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;" };
  return text
    .replace(/[&<>]/g, (character) => entities[character] ?? "")
    .replace(/@(?=(?:channel|here|everyone|all|group)\b)/gi, "@\u200b");
}

function slack(url: URL): Destination {
  const poster = new Poster(url);
  return {
    name: `the Slack webhook at ${url.host}`,
    spacingMs: slackSpacingMs,
    deliver(batch) {
      const { title, body, level } = notificationOf(batch, slackLength - 500);
      const escaped = escapeForSlack(`${level === "info" ? "" : `[${level}] `}${title}\n${body}`);
      const text = truncate(escaped, slackLength).replace(/&[a-z]*…$/, "…");
      const plain = { mrkdwn: false, link_names: false, unfurl_links: false, unfurl_media: false };
      return poster.post(json, JSON.stringify({ text, ...plain }));
    },
  };
}

function webhook(url: URL): Destination {
  const poster = new Poster(url);
  return {
    name: `the webhook at ${url.host}`,
    spacingMs: 0,
    deliver: (batch) => poster.post(json, jsonOf(batch)),
  };
}

export const services = { ntfy, slack, webhook };
