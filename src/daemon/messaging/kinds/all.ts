import { deleteKind } from "./delete.js";
import { editKind } from "./edit.js";
import type { EntryKind } from "./entry-kind.js";
import { messageKind } from "./message.js";
import { reactionKind } from "./reaction.js";

/** Every kind of entry that this release knows. Any other kind is stored and relayed, but never shown. */
export const allKinds: readonly EntryKind[] = [messageKind, editKind, deleteKind, reactionKind];
