import { closeSync, fsyncSync, openSync, writeFileSync } from "node:fs";
import { usageError } from "../../command-line.js";
import { codeOf } from "../../errors.js";
import { escapeControls, quoted } from "../../text/display.js";
import { fileError } from "../../text/files.js";
import { formatDuration } from "../../text/units.js";
import { version } from "../../version.js";
import type { Outcome } from "./step.js";

const stepColumns = 10;
const indent = " ".repeat("fail".length + stepColumns + 4);

/** Later lines are indented, so that a host's output cannot pass for a step's result. */
const indented = (text: string) => text.split(/\r?\n/).map(escapeControls).join(`\n${indent}`);

/** `status` is the outcome's status, padded, and painted if it is for a terminal. */
export function formatOutcome({ step, text }: Outcome, status: string): string {
  return `${status}  ${step.padEnd(stepColumns)}  ${indented(text)}`;
}

export function formatDetails(details: string[]): string[] {
  return details.map((line) => indent + indented(line));
}

export function summary(outcomes: Outcome[], interrupted: boolean): string {
  const count = (wanted: Outcome["status"]) => outcomes.filter(({ status }) => status === wanted).length;
  const counts = `${count("ok")} passed, ${count("fail")} failed, ${count("skip")} skipped.`;
  return interrupted ? `The check was interrupted: ${counts}` : counts;
}

/** The file grows with each step, so that it is of use even if a step takes this machine down. */
export class Report {
  readonly path: string;
  readonly #fd: number;

  constructor(path: string | undefined) {
    const time = new Date().toISOString().replace(/\.\d+/, "");
    this.path = path ?? `rdma-chat-check-${time.replace(/[-:]/g, "")}.txt`;
    try {
      this.#fd = openSync(this.path, "wx");
    } catch (error) {
      if (codeOf(error) !== "EEXIST") throw fileError("write", this.path, error);
      throw usageError(`${quoted(this.path)} exists already. Name another file with --report.`);
    }
    this.#write([`rdma-chat ${version} check-hosts, ${time}`]);
  }

  add(outcome: Outcome): void {
    const took = outcome.status === "skip" ? [] : [`The step took ${formatDuration(outcome.ms)}.`];
    this.#write([
      formatOutcome(outcome, outcome.status.padEnd(4)),
      ...formatDetails([...outcome.details, ...took]),
    ]);
  }

  finish(lastLine: string): void {
    this.#write([lastLine]);
    closeSync(this.#fd);
  }

  #write(lines: string[]): void {
    try {
      writeFileSync(this.#fd, `${lines.join("\n")}\n\n`);
      fsyncSync(this.#fd);
    } catch (error) {
      throw fileError("write", this.path, error);
    }
  }
}
