import { existsSync, realpathSync } from "node:fs";

/** If TZ names a file, as in `:/etc/localtime`, Node ignores summer time. This gives it the zone's name instead. */
export function nameZoneFile(): void {
  const path = /^:?(\/.*)/.exec(process.env.TZ ?? "")?.[1];
  const name = path && existsSync(path) && /\/zoneinfo\/(.+)/.exec(realpathSync(path))?.[1];
  if (name) process.env.TZ = name;
}
