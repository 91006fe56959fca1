import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

const cwd = fileURLToPath(new URL("../../..", import.meta.url));
// Node would load every certificate at its start, which costs time that is not ours.
const env = { ...process.env, NODE_EXTRA_CA_CERTS: undefined };

/** Runs a shell script in the checkout, with `values` as its arguments. It rejects if any command fails. */
export async function timeScript(
  script: string,
  ...values: string[]
): Promise<{ seconds: number; stdout: string }> {
  const began = performance.now();
  const { stdout } = await promisify(execFile)(
    "bash",
    ["-euo", "pipefail", "-c", script, "bash", ...values],
    { cwd, env },
  );
  return { seconds: (performance.now() - began) / 1000, stdout };
}
