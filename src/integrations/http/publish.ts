import { isUtf8 } from "node:buffer";
import type { IncomingMessage } from "node:http";
import { z } from "zod";
import type { Client, Level } from "../../client/index.js";
import { limits } from "../../limits.js";
import { quoted } from "../../text/display.js";
import { parseDurationMs } from "../../text/units.js";
import { messageOfWebhook, webhookSchema } from "./alerts.js";
import { readJson, readStart } from "./body.js";
import { codes, HttpError } from "./errors.js";
import { levelOfPriority, messageEvent, type NtfyEvent } from "./events.js";
import { Parameters, parsePriority } from "./parameters.js";
import { targetOfTopic } from "./topics.js";

const optional = z.string().nullish();
const jsonSchema = z.object({
  topic: z.string(),
  message: optional,
  title: optional,
  priority: z.union([z.int(), z.string()]).nullish(),
  tags: z.array(z.string()).nullish(),
  click: optional,
  attach: optional,
  delay: optional,
  email: optional,
  call: optional,
});

type Fields = Partial<Omit<z.infer<typeof jsonSchema>, "topic">>;

interface Draft {
  text: string;
  level: Level;
  title: string | undefined;
  tags: string[] | undefined;
  /** Links, which go under the text. */
  links: string[];
  when: { at: string } | { inMs: number } | null;
}

export interface Publishing {
  request: IncomingMessage;
  client: Client;
  baseUrl: string;
}

function parseDelay(text: string): Draft["when"] {
  if (/^\d{9,11}$/.test(text)) return { at: new Date(Number(text) * 1000).toISOString() };
  try {
    return { inMs: parseDurationMs(text) };
  } catch {
    throw new HttpError(
      codes.delay,
      `${quoted(text)} is not a delay. Give a duration, such as 30m, or a Unix time.`,
    );
  }
}

/** A field of a JSON body wins over a header or the query. */
function draftOf(parameters: Parameters, fields: Fields = {}): Draft {
  const get = (name: "title" | "click" | "attach" | "delay" | "email" | "call") =>
    fields[name] || parameters.get(name);
  if (get("email")) throw new HttpError(codes.email, "This server sends no e-mail.");
  if (get("call")) throw new HttpError(codes.call, "This server makes no phone calls.");
  const priority = parsePriority(String(fields.priority || (parameters.get("priority") ?? 3)));
  const tags = fields.tags?.length ? fields.tags.filter(Boolean) : parameters.list("tags");
  const delay = get("delay");
  return {
    // A header cannot hold a line break, so ntfy reads \n as one.
    text: fields.message || (parameters.get("message")?.replaceAll("\\n", "\n") ?? ""),
    level: levelOfPriority(priority),
    title: get("title"),
    tags: tags.length > 0 ? tags : undefined,
    links: [get("click"), get("attach")].flatMap((link) => link ?? []),
    when: delay ? parseDelay(delay) : null,
  };
}

async function send(
  { client, baseUrl }: Publishing,
  topic: string,
  { text: typed, links, when, ...options }: Draft,
  file?: { upload: string; name: string },
): Promise<NtfyEvent> {
  const to = targetOfTopic(topic);
  // ntfy has this word for a request that says nothing.
  const text = [typed, ...links].filter(Boolean).join("\n") || (file ? undefined : "triggered");
  if (!when) return messageEvent(await client.call("send", { to, text, file, ...options }), topic, baseUrl);
  const scheduled = await client.call("schedule", { to, text: text ?? "", ...options, ...when });
  return messageEvent({ ...scheduled, time: scheduled.at }, topic, baseUrl);
}

async function publishWebhook(
  publishing: Publishing,
  topic: string,
  parameters: Parameters,
  template: string,
) {
  if (template !== "alertmanager" && template !== "grafana")
    throw new HttpError(
      codes.template,
      `There is no template ${quoted(template)}. Use alertmanager or grafana.`,
    );
  const draft = draftOf(parameters);
  const { title, text, level } = messageOfWebhook(
    await readJson(publishing.request, webhookSchema, `a webhook of ${template}`),
  );
  const chosen = { title: draft.title ?? title, level: parameters.get("priority") ? draft.level : level };
  return send(publishing, topic, { ...draft, text, ...chosen });
}

/** The body is the text. It is an attachment if it has a file name, is not UTF-8, or is too long for a message. */
export async function publishToTopic(publishing: Publishing, topic: string): Promise<NtfyEvent> {
  const { request, client } = publishing;
  const to = targetOfTopic(topic);
  const parameters = new Parameters(request);
  const template = parameters.get("template");
  if (template) return publishWebhook(publishing, topic, parameters, template.toLowerCase());
  const draft = draftOf(parameters);
  // With `attach`, the file is elsewhere, and the name is that file's.
  const name = parameters.get("attach") ? undefined : parameters.get("filename");
  const body = await readStart(request, name ? 0 : limits.textBytes);
  if (!name && body.isWhole && isUtf8(body.start))
    return send(publishing, topic, { ...draft, text: body.start.toString().trim() || draft.text });
  if (draft.when) throw new HttpError(codes.attachment, "A message with an attachment cannot be delayed.");
  await client.call("resolve", { to });
  const length = request.headers["content-length"];
  const upload = await client.upload(body.all(), { size: length === undefined ? undefined : Number(length) });
  return send(publishing, topic, draft, { upload, name: name ?? "attachment" });
}

export async function publishJson(publishing: Publishing): Promise<NtfyEvent> {
  const { topic, ...fields } = await readJson(publishing.request, jsonSchema, "an ntfy message");
  return send(publishing, topic, draftOf(new Parameters(publishing.request), fields));
}
