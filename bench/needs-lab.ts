// Exits 0 if these arguments would boot the lab, so that nobody else has to install an emulator.
import { groups, parseOptions } from "./options.js";

process.exitCode = 1;
try {
  const { names, hosts, help } = parseOptions(process.argv.slice(2));
  if (!help && hosts.length === 0 && groups.lab.some((name) => names.has(name))) process.exitCode = 0;
} catch {
  // The benchmark itself says what is wrong with them.
}
