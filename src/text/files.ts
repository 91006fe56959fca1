import { ChatError, codeOf, messageOf } from "../errors.js";
import { escapeControls, quoted } from "./display.js";

/** Errors that the user can fix by giving another path. They count as bad usage. */
const pathErrors: Record<string, string> = {
  ENOENT: "there is no such file or folder",
  ENOTDIR: "part of the path is not a folder",
  EISDIR: "it is a folder",
  EACCES: "permission denied",
  EROFS: "the file system is read-only",
  ENAMETOOLONG: "the name is too long",
  ELOOP: "its symbolic links form a loop",
};

const storageErrors: Record<string, string> = {
  ENOSPC: "the disk is full",
  EDQUOT: "the disk quota is used up",
};

/** Turns a system error about a user's file into a ChatError. Any other error is returned unchanged. */
export function fileError(verb: "read" | "write", path: string, error: unknown): unknown {
  const code = codeOf(error);
  if (error instanceof ChatError || !code) return error;
  const reason = pathErrors[code] ?? storageErrors[code] ?? messageOf(error);
  return new ChatError(
    pathErrors[code] ? "invalid" : "storage",
    `Cannot ${verb} ${quoted(path)}: ${reason}.`,
  );
}

/**
 * Makes a file name that a sender chose safe to save under. The result has no folder and no unprintable
 * characters, is not hidden, and cannot be mistaken for a command's option.
 */
export function safeName(name: string): string {
  const last = name.split(/[/\\]/).findLast((part) => part !== "") ?? "file";
  return Array.from(last, (character) => (escapeControls(character) === character ? character : "_"))
    .join("")
    .replace(/^[.~\s-]/, "_");
}
