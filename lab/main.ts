import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { constants } from "node:os";
import { dirname, join } from "node:path";
import { Command, Option } from "commander";
import type { Provider } from "./image.js";
import { type Lab, startLab } from "./lab.js";
import { quote } from "./shell.js";

interface Flags {
  guests: number;
  provider: Provider;
  systemd?: boolean;
  on?: number;
}

/** Writes the `on` command into the lab's folder, and returns that folder. */
function writeOnCommand(lab: Lab): string {
  const cases = lab.guests.flatMap((guest, index) =>
    [true, false].map((tty) => {
      const argv = guest.commandLine("", tty).map(quote).join(" ");
      return `  ${index + 1},${tty}) exec ${argv}"\${*:-bash}" ;;`;
    }),
  );
  const script = [
    "#!/bin/bash",
    "guest=$1 tty=false; shift",
    'if [ "$1" = -t ]; then tty=true; shift; elif [ $# = 0 ]; then tty=true; fi',
    "case $guest,$tty in",
    ...cases,
    "esac",
    `echo "usage: on GUEST [-t] [COMMAND], with a GUEST from 1 to ${lab.guests.length}" >&2; exit 2`,
  ];
  const folder = dirname(lab.shared);
  writeFileSync(join(folder, "on"), `${script.join("\n")}\n`, { mode: 0o755 });
  return folder;
}

function commandFor(lab: Lab, argv: string[], on: number | undefined): string[] {
  if (on === undefined) {
    if (argv.length > 0) return ["bash", "-c", argv.join(" ")];
    console.error(
      "`on N` opens a shell on guest N, `on N COMMAND` runs a command there, `exit` ends the lab.",
    );
    return [process.env.SHELL ?? "bash"];
  }
  const guest = lab.guests[on - 1];
  if (!guest) throw new Error(`--on takes a guest from 1 to ${lab.guests.length}`);
  const tty = Boolean(process.stdin.isTTY && process.stdout.isTTY);
  return guest.commandLine(argv.map(quote).join(" ") || "bash", tty);
}

async function main(argv: string[], { on, ...options }: Flags): Promise<void> {
  console.error(`lab: booting ${options.guests} emulated guest(s) with ${options.provider}`);
  const lab = await startLab(options);
  try {
    const env = {
      ...process.env,
      PATH: `${writeOnCommand(lab)}:${process.env.PATH}`,
      RDMA_LAB_SHARED: lab.shared,
    };
    const child = spawn("setpriv", ["--pdeathsig", "HUP", ...commandFor(lab, argv, on)], {
      stdio: "inherit",
      env,
    });
    const [status, signal] = (await once(child, "exit")) as [number | null, NodeJS.Signals];
    process.exitCode = status ?? 128 + constants.signals[signal];
  } finally {
    await lab.stop();
  }
}

await new Command("npm run lab --")
  .description("Boots guests that have RDMA, runs a script or a shell beside them, and shuts them down.")
  .argument("[script...]", "bash for the host, where `on N COMMAND` runs COMMAND on guest N")
  .option("--guests <count>", "how many guests", Number, 2)
  .addOption(
    new Option("--provider <name>", "Soft-RoCE or soft-iWARP").choices(["rxe", "siw"]).default("rxe"),
  )
  .option("--systemd", "make systemd process 1")
  .option("--on <guest>", "run the arguments as a command on that guest instead", Number)
  .passThroughOptions()
  .action(main)
  .parseAsync()
  .catch((error: Error) => {
    console.error(`lab: ${error.message}`);
    process.exitCode = 1;
  });
