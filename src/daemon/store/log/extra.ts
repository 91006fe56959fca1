import type { Entry } from "../../../protocol/model/entry.js";
import type { FileInfo } from "../../../protocol/model/message.js";

export interface Extra {
  file?: FileInfo;
  via?: string;
}

const none: Extra = {};
/** No user has this name. */
export const importAccount = ":imports";

function isFile(file: Partial<FileInfo> | null | undefined): file is FileInfo {
  if (typeof file?.name !== "string" || typeof file.sha256 !== "string") return false;
  // The hash becomes a path.
  return Number.isSafeInteger(file.size) && Number(file.size) >= 0 && /^[0-9a-f]{64}$/.test(file.sha256);
}

/** The fields that this release knows. They come from a peer, so whatever is malformed is left out. */
export function parseExtra(json: string | null): Extra {
  if (json === null) return none;
  try {
    const { file, via } = JSON.parse(json) as { file?: Partial<FileInfo> | null; via?: unknown };
    return {
      ...(typeof via === "string" && { via }),
      ...(isFile(file) && { file: { name: file.name, size: file.size, sha256: file.sha256 } }),
    };
  } catch {
    return none;
  }
}

/** What is left of the fields once a message is erased: it must still not pass for a local user's. */
export function erasedExtra(json: string | null): string | null {
  const { via } = parseExtra(json);
  return via === undefined ? null : JSON.stringify({ via });
}

/** Whose share of the store an entry counts against. */
export function accountOf({ user, extra }: Pick<Entry, "user" | "extra">): string {
  return parseExtra(extra).via === undefined ? user : importAccount;
}
