import { readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { SshSession } from "../../lab/ssh-session.js";
import { lab } from "../support/lab.js";

/** Runs a script whose first `losses` tries end as a dropped SSH session does. */
async function run(losses: number, script: string) {
  const count = `${lab.shared}/tries-${crypto.randomUUID()}`;
  const lose = `printf x >>${count}; [ $(wc -c <${count}) -gt ${losses} ] || exit 255`;
  const session = new SshSession(["bash", "-c", `${lose}; ${script}`]);
  session.stdin.end("input");
  const [stdout, , status] = await Promise.all([text(session.stdout), text(session.stderr), session.status]);
  return { stdout, status, tries: readFileSync(count).length };
}

test.each([
  ["is dropped is opened again, and gets all its input", 2, "echo; cat", "\ninput", 0, 3],
  ["has spoken never runs twice", 0, "echo; exit 255", "\n", 255, 1],
  ["says why it failed is not opened again", 0, "echo refused >&2; exit 255", "", 255, 1],
  ["is dropped every time fails in the end", 100, "echo", "", 255, 8],
])("a session that %s", async (_, losses, script, stdout, status, tries) => {
  expect(await run(losses, script)).toEqual({ stdout, status, tries });
});
