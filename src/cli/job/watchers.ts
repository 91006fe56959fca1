import { hostname } from "node:os";
import type { ConnectOptions } from "../../client/index.js";
import { limits } from "../../limits.js";
import { escapeControls } from "../../text/display.js";
import { JobHeartbeat } from "./heartbeat.js";
import { JobLink } from "./job-link.js";
import { Progress } from "./progress.js";
import { SilenceWatch } from "./silence.js";

export interface WatchSettings {
  progress: boolean;
  silentMs: number | undefined;
  heartbeatMs: number | undefined;
}

/** Two jobs with one command line must not share a heartbeat. The name's end, which tells them apart, is always kept. */
function heartbeatName(command: string, slurmJob: string): string {
  const end = `${slurmJob} (pid ${process.pid} on ${hostname().split(".")[0]})`;
  const [start, room] = [escapeControls(command), limits.heartbeatNameLength - end.length];
  return (start.length > room ? `${start.slice(0, room - 1).replace(/\p{Cs}$/u, "")}…` : start) + end;
}

/** Starts whatever `run` was asked to watch while its command runs. */
export function watchJob(
  daemon: ConnectOptions,
  to: string,
  [command, slurmJob]: [string, string],
  { progress: showsProgress, silentMs, heartbeatMs }: WatchSettings,
) {
  const link = new JobLink(daemon);
  const job = command + slurmJob;
  const progress = showsProgress ? new Progress(link, to, job) : undefined;
  const silence = silentMs ? new SilenceWatch(link, to, job, silentMs) : undefined;
  const heartbeat = heartbeatMs
    ? new JobHeartbeat(link, to, heartbeatName(command, slurmJob), heartbeatMs)
    : undefined;
  return {
    onOutput(chunk: Buffer): void {
      progress?.onOutput(chunk);
      silence?.onOutput();
    },
    finish: () => Promise.all([progress?.finish(), silence?.finish(), heartbeat?.finish()]),
  };
}
