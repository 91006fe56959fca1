// Puts the subject of Slurm's job mail into words. `mail_job_info`, in Slurm's src/slurmctld/agent.c, writes the subjects.
import type { Level } from "../../client/index.js";
import { formatDuration } from "../../text/units.js";

export interface JobNotice {
  text: string;
  level: Level;
}

const events = String.raw`Began|Ended|Failed|Requeued|Invalid dependency|StageOut/Teardown|Staged Out|Reached (?:\d+% of )?time limit`;
/** The job's name may contain anything. The name is therefore greedy, and the rest must match up to the end. */
const subjectPattern = new RegExp(
  String.raw`^S(?:lurm|LURM) (?:Array (?<array>Summary|Task) )?Job_id=(?<id>[\d_*+]+)(?: \(\d+\))? Name=(?<name>.*) (?<event>${events})` +
    String.raw`(?:(?:, \w+)? time (?<time>[\w:-]*))?(?:, (?<state>[A-Z_]+|Mixed))?` +
    String.raw`(?:, (?<unit>ExitCode|MaxExitCode|MaxSignal) \[?(?:(?<lowest>\d+)-)?(?<highest>\d+)\]?)?(?<requeued>, with requeued tasks)?$`,
  "s",
);

type Fields = Partial<
  Record<"array" | "time" | "state" | "unit" | "lowest" | "highest" | "requeued", string>
> &
  Record<"id" | "name" | "event", string>;

/** The states that say more than an exit code does. */
const outcomes: Record<string, [words: string, Level]> = {
  CANCELLED: ["was cancelled", "warn"],
  PREEMPTED: ["was preempted", "warn"],
  TIMEOUT: ["ran out of time", "error"],
  DEADLINE: ["missed its deadline", "error"],
  OUT_OF_MEMORY: ["ran out of memory", "error"],
  NODE_FAIL: ["was stopped by a node failure", "error"],
  BOOT_FAIL: ["failed because a node did not boot", "error"],
};

/** Slurm writes `[DAYS-]HH:MM:SS`, and a word for a time that it does not know. */
function formatRunTime(time = ""): string | null {
  const [, days = 0, hours, minutes, seconds] = /^(?:(\d+)-)?(\d+):(\d+):(\d+)$/.exec(time) ?? [];
  if (hours === undefined) return null;
  const total = ((Number(days) * 24 + Number(hours)) * 60 + Number(minutes)) * 60 + Number(seconds);
  return total === 0 ? "0s" : formatDuration(total * 1000);
}

function describeEnd({ event, state = "", highest = "0" }: Fields): [string, Level] {
  const outcome = outcomes[state];
  if (outcome) return outcome;
  if (Number(highest) > 0) return [`failed with exit code ${highest}`, "error"];
  if (state === "COMPLETED") return ["completed", "info"];
  if (state === "FAILED" || event === "Failed") return ["failed", "error"];
  return state ? [`ended in the state ${state}`, "warn"] : ["ended", "info"];
}

/** The state in a summary is that of one task, so the range of exit codes decides whether any task failed. */
function describeArrayEnd(fields: Fields): [string, Level] {
  const { unit, lowest, highest = "0", state } = fields;
  if (unit === "MaxSignal") return [`ended, and at least one task was killed by signal ${highest}`, "error"];
  if (Number(highest) > 0) {
    if (Number(lowest ?? 0) === 0)
      return [`ended, and some tasks failed, with exit codes up to ${highest}`, "error"];
    const codes = lowest === highest ? `code ${highest}` : `codes ${lowest} to ${highest}`;
    return [`ended, and its tasks failed with exit ${codes}`, "error"];
  }
  if (state === "Mixed" || (state === "COMPLETED" && fields.event === "Failed"))
    return ["ended, and some tasks failed", "error"];
  return describeEnd(fields);
}

function describe(fields: Fields): [string, Level] {
  const { event, array, requeued } = fields;
  const time = formatRunTime(fields.time);
  const after = time ? ` after ${time}` : "";
  if (event === "Began") return [`started${time ? ` after ${time} in the queue` : ""}`, "info"];
  if (event === "Requeued") return [`${array === "Summary" ? "had a task" : "was"} requeued${after}`, "warn"];
  if (event === "Invalid dependency")
    return ["cannot start, because its dependency can never be met", "error"];
  if (event.startsWith("Stage")) return ["finished staging out its burst buffer", "info"];
  if (event === "Reached time limit") return [`reached its time limit${after}`, "error"];
  if (event.startsWith("Reached"))
    return [`has used ${/\d+%/.exec(event)?.[0]} of its time limit${after}`, "warn"];
  const [words, level] = array === "Summary" ? describeArrayEnd(fields) : describeEnd(fields);
  if (!requeued) return [`${words}${after}`, level];
  return [`${words}${after}. Some tasks were requeued`, level === "info" ? "warn" : level];
}

/** A subject that is not one of Slurm's is sent as it is. */
export function noticeOfSubject(subject: string): JobNotice {
  const fields = subjectPattern.exec(subject)?.groups as Fields | undefined;
  if (!fields) return { text: subject, level: levelOfOtherSubject(subject) };
  const { array, id, name } = fields;
  const job =
    array === "Summary" ? `job array ${id.replace("_*", "")}` : `${array ? "array task" : "job"} ${id}`;
  const [words, level] = describe(fields);
  return { text: `Slurm ${job} (${name}) ${words}.`, level };
}

/** Another version of Slurm may word its subjects differently, and a failure must still stand out. */
function levelOfOtherSubject(subject: string): Level {
  const event = Array.from(subject.matchAll(new RegExp(` (${events})\\b`, "g"))).at(-1);
  const outcome = event ? subject.slice(event.index + 1) : "";
  const state = outcome.split(", ").find((word) => Object.hasOwn(outcomes, word));
  if (state) return outcomes[state]?.[1] ?? "info";
  if (/^(Failed|Invalid|Reached time)|\b(FAILED|Mixed)\b/.test(outcome)) return "error";
  return /^(Requeued|Reached)/.test(outcome) ? "warn" : "info";
}
