import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, onTestFinished } from "vitest";

const fileCleanups: (() => unknown)[] = [];

afterAll(async () => {
  for (const undo of fileCleanups.splice(0).reverse()) await undo();
});

/** Runs when the test ends, newest first; outside a test, when the file ends. */
export function cleanUp(undo: () => unknown): void {
  try {
    onTestFinished(async () => void (await undo()));
  } catch {
    fileCleanups.push(undo);
  }
}

/** A folder that other users can enter, removed with the test. */
export function tempDir(): string {
  const dir = mkdtempSync(join(tmpdir(), "rdma-chat-test-"));
  chmodSync(dir, 0o755);
  cleanUp(() => rmSync(dir, { recursive: true, force: true, maxRetries: 5 }));
  return dir;
}
