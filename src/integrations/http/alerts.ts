// Puts the webhooks of Prometheus Alertmanager and Grafana into words. Grafana's has Alertmanager's fields and a few more.
import { z } from "zod";
import type { Level } from "../../client/index.js";
import { limits } from "../../limits.js";
import { levels } from "../../protocol/model/levels.js";
import { truncate } from "../../text/excerpt.js";
import { formatDuration } from "../../text/units.js";

const pairs = z.record(z.string(), z.string()).nullish();
const text = z.string().nullish();
const alertSchema = z.object({
  status: z.enum(["firing", "resolved"]),
  labels: pairs,
  annotations: pairs,
  startsAt: text,
  endsAt: text,
  generatorURL: text,
  panelURL: text,
  dashboardURL: text,
  values: z.record(z.string(), z.unknown()).nullish(),
});

export const webhookSchema = z.object({
  alerts: z.array(alertSchema).min(1),
  /** How many more alerts the sender left out. */
  truncatedAlerts: z.int().nonnegative().nullish(),
});

type Alert = z.infer<typeof alertSchema>;

const fieldBytes = 2000;
const severities: [RegExp, Level][] = [
  [/^(crit(ical)?|err(or)?|fatal|page|emerg(ency)?|disaster|high|major|p[01])$/i, "error"],
  [/^(info(rmational)?|none|low|debug|notice|ok)$/i, "info"],
];
/** The title and the level show these labels already. */
const hiddenLabel = /^(alertname|severity|instance|__.*)$/;

const nameOf = ({ labels }: Alert) => labels?.alertname || "alert";
const isFiring = ({ status }: Alert) => status === "firing";

/** An alert whose severity is missing or unknown is a warning. */
function levelOf(alert: Alert): Level {
  if (!isFiring(alert)) return "info";
  return severities.find(([pattern]) => pattern.test(alert.labels?.severity ?? ""))?.[1] ?? "warn";
}

function headline(alert: Alert): string {
  const { labels, annotations, startsAt, endsAt } = alert;
  const lastedMs = Date.parse(endsAt ?? "") - Date.parse(startsAt ?? "");
  const state = isFiring(alert)
    ? "is firing"
    : `is resolved${lastedMs > 0 ? ` after ${formatDuration(lastedMs)}` : ""}`;
  const summary = annotations?.summary || annotations?.message;
  return `${nameOf(alert)}${labels?.instance ? ` on ${labels.instance}` : ""} ${state}${summary ? `: ${summary}` : "."}`;
}

function describe(alert: Alert, withLink: boolean): string[] {
  const { labels, annotations, values } = alert;
  const format = (entries: [string, unknown][]) =>
    entries.map(([name, value]) => `${name}=${value}`).join(", ");
  const shown = format(Object.entries(labels ?? {}).filter(([name]) => !hiddenLabel.test(name)));
  const measured = format(Object.entries(values ?? {}).filter(([, value]) => typeof value === "number"));
  const link = withLink && (alert.panelURL || alert.dashboardURL || alert.generatorURL);
  const details = isFiring(alert)
    ? [annotations?.description, shown, measured && `Values: ${measured}`, annotations?.runbook_url, link]
    : [shown];
  const lines = [headline(alert), ...details.flatMap((detail) => (detail ? `  ${detail.trim()}` : []))];
  return lines.map((line) => truncate(line, fieldBytes));
}

/** One webhook becomes one message, which lists the most serious alerts first. */
export function messageOfWebhook({ alerts, truncatedAlerts }: z.infer<typeof webhookSchema>) {
  const rankOf = (alert: Alert) => (isFiring(alert) ? 1 + levels.indexOf(levelOf(alert)) : 0);
  const sorted = alerts.toSorted((a, b) => rankOf(b) - rankOf(a));
  const shown = sorted.slice(0, limits.alertsPerMessage);
  const left = alerts.length - shown.length + (truncatedAlerts ?? 0);
  const firing = alerts.filter(isFiring).length;
  const counts = [
    firing > 0 && `${firing} firing`,
    firing < alerts.length && `${alerts.length - firing} resolved`,
  ];
  const names = truncate([...new Set(sorted.map(nameOf))].join(", "), 200);
  const lines = shown.flatMap((alert, index) => describe(alert, index === 0));
  return {
    title: `${firing > 0 ? "Firing" : "Resolved"}: ${names}${alerts.length > 1 ? ` (${counts.filter(Boolean).join(", ")})` : ""}`,
    text: [...lines, ...(left > 0 ? [`… and ${left} more.`] : [])].join("\n"),
    level: levelOf(sorted[0] as Alert),
  };
}
