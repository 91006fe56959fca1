import type { Client, Params, Scheduled } from "../../client/index.js";
import { usageError } from "../../command-line.js";
import { quoted } from "../../text/display.js";
import { formatTime, parseFutureTime } from "../../text/times.js";
import { parseDurationMs } from "../../text/units.js";
import { printNote } from "../shared/output.js";
import { withDaemonTimeout } from "../shared/timeouts.js";

export type When = Pick<Params<"schedule">, "at" | "inMs">;

export function parseWhen(options: { at?: string; in?: string }, [firstWord = ""]: string[]): When {
  if (options.at !== undefined && !/[:@]/.test(options.at) && /^\d\d?:\d\d(:\d\d)?$/.test(firstWord))
    throw usageError(
      `Put the day and the time in one pair of quotes: --at ${quoted(`${options.at} ${firstWord}`)}`,
    );
  if (options.at !== undefined) return { at: parseFutureTime("--at", options.at) };
  return { inMs: parseDurationMs(options.in ?? "") };
}

export async function sendLater(client: Client, params: Params<"schedule">): Promise<Scheduled> {
  const scheduled = await withDaemonTimeout(client.call("schedule", params));
  printNote(
    `It will be sent at ${formatTime(scheduled.at)}. To cancel it: rdma-chat scheduled --cancel ${scheduled.id}`,
  );
  return scheduled;
}
