import { ChatError, codeOf, messageOf } from "../errors.js";
import { quoted } from "./display.js";

/** The faults that lie in the path that was given. */
const slips: Record<string, string> = {
  ENOENT: "there is no such file or folder",
  ENOTDIR: "part of the path is not a folder",
  EISDIR: "it is a folder",
  EACCES: "permission denied",
  EROFS: "the file system is read-only",
  ENAMETOOLONG: "the name is too long",
  ELOOP: "its symbolic links form a loop",
};

const faults: Record<string, string> = { ENOSPC: "the disk is full", EDQUOT: "the disk quota is used up" };

/** A system error on a user's file, in plain words. Any other error comes back as it is. */
export function fileError(verb: "read" | "write", path: string, error: unknown): unknown {
  const code = codeOf(error);
  if (error instanceof ChatError || !code) return error;
  const text = `Cannot ${verb} ${quoted(path)}: ${slips[code] ?? faults[code] ?? messageOf(error)}.`;
  return new ChatError(slips[code] ? "invalid" : "storage", text);
}
