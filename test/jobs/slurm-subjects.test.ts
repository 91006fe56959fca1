import { expect, test } from "vitest";
import { noticeOfSubject } from "../../src/integrations/slurm/subject.js";

const ran = "Run time 02:14:07";

test.each([
  ["Began, Queued time 1-02:00:00", "info", "started after 1d 2h in the queue"],
  [`Ended, ${ran}, COMPLETED, ExitCode 0`, "info", "completed after 2h 14m"],
  ["Ended, Run time 00:00:00, COMPLETED, ExitCode 0", "info", "completed after 0s"],
  [`Ended, ${ran}, FAILED, ExitCode 7`, "error", "failed with exit code 7 after 2h 14m"],
  [`Failed, ${ran}, FAILED`, "error", "failed after 2h 14m"],
  [`Failed, ${ran}, TIMEOUT, ExitCode 0`, "error", "ran out of time after 2h 14m"],
  [`Failed, ${ran}, OUT_OF_MEMORY`, "error", "ran out of memory after 2h 14m"],
  [`Failed, ${ran}, NODE_FAIL, ExitCode 1`, "error", "was stopped by a node failure after 2h 14m"],
  ["Failed, BOOT_FAIL, ExitCode 1", "error", "failed because a node did not boot"],
  ["Failed, Run time INVALID, DEADLINE, ExitCode 1", "error", "missed its deadline"],
  [`Ended, ${ran}, CANCELLED, ExitCode 0`, "warn", "was cancelled after 2h 14m"],
  [`Failed, ${ran}, CANCELLED`, "warn", "was cancelled after 2h 14m"],
  [`Failed, ${ran}, PREEMPTED, ExitCode 0`, "warn", "was preempted after 2h 14m"],
  [`Requeued, ${ran}`, "warn", "was requeued after 2h 14m"],
  [`Reached 50% of time limit, ${ran}`, "warn", "has used 50% of its time limit after 2h 14m"],
  [`Reached 90% of time limit, ${ran}`, "warn", "has used 90% of its time limit after 2h 14m"],
  [`Reached time limit, ${ran}`, "error", "reached its time limit after 2h 14m"],
  ["Invalid dependency", "error", "cannot start, because its dependency can never be met"],
  ["StageOut/Teardown time ", "info", "finished staging out its burst buffer"],
])("a job's %j is %s", (rest, level, words) => {
  expect(noticeOfSubject(`Slurm Job_id=42 Name=train ${rest}`)).toEqual({
    level,
    text: `Slurm job 42 (train) ${words}.`,
  });
  expect(noticeOfSubject(`Slurm Array Task Job_id=42_3 (45) Name=train ${rest}`)).toEqual({
    level,
    text: `Slurm array task 42_3 (train) ${words}.`,
  });
});

test.each([
  ["Began", "info", "started"],
  ["Ended, COMPLETED, ExitCode [0-0]", "info", "completed"],
  ["Ended, COMPLETED, ExitCode [0-0], with requeued tasks", "warn", "completed. Some tasks were requeued"],
  ["Ended, Mixed, ExitCode [0-3]", "error", "ended, and some tasks failed, with exit codes up to 3"],
  ["Failed, FAILED, ExitCode [1-2]", "error", "ended, and its tasks failed with exit codes 1 to 2"],
  ["Ended, Mixed, MaxSignal [9]", "error", "ended, and at least one task was killed by signal 9"],
  ["Ended, Mixed, MaxExitCode [1]", "error", "ended, and some tasks failed, with exit codes up to 1"],
  ["Ended, CANCELLED, ExitCode [0-0]", "warn", "was cancelled"],
  ["Failed, TIMEOUT, ExitCode [0-0]", "error", "ran out of time"],
  ["Requeued", "warn", "had a task requeued"],
])("an array's %j is %s", (rest, level, words) => {
  expect(noticeOfSubject(`Slurm Array Summary Job_id=42_* (42) Name=sweep ${rest}`)).toEqual({
    level,
    text: `Slurm job array 42 (sweep) ${words}.`,
  });
});

test("a job's name cannot change the level, and older versions write SLURM", () => {
  const name = "a Failed, FAILED, ExitCode 1 Name=b";
  expect(noticeOfSubject(`SLURM Job_id=1 Name=${name} Ended, ${ran}, COMPLETED, ExitCode 0`)).toEqual({
    level: "info",
    text: `Slurm job 1 (${name}) completed after 2h 14m.`,
  });
});

test.each([
  ["backup done", "info"],
  ["Slurm Job_id=1 Name=a Ended, Run time 00:00:01, TIMEOUT, and a field from the future", "error"],
])("the unknown subject %j is sent as it is", (text, level) => {
  expect(noticeOfSubject(text)).toEqual({ text, level });
});
