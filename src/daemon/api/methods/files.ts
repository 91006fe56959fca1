import { ChatError, storageError } from "../../../errors.js";
import { limits } from "../../../limits.js";
import type { Reader } from "../../../protocol/model/visibility.js";
import { quoted } from "../../../text/display.js";
import { formatBytes } from "../../../text/units.js";
import type { Attachment } from "../../files/fetch.js";
import type { Upload } from "../../files/uploads.js";
import { visibleEntry } from "../../messaging/messages.js";
import type { Handlers, Parts } from "../handlers.js";
import type { Session } from "../session.js";

type FileMethod = "upload.open" | "upload.write" | "upload.abort" | "file.fetch" | "file.read";

const fetchAnswerMs = 250;
const uploadsBySession = new WeakMap<Session, Map<string, Upload>>();

/** An upload is its connection's alone. With `take`, the caller becomes the one to end it. */
export function uploadOf(session: Session, id: string, take = false): Upload {
  const uploads = uploadsBySession.get(session);
  const upload = uploads?.get(id);
  if (!upload) throw new ChatError("not_found", `This connection has no upload ${quoted(id)}.`);
  if (take) uploads?.delete(id);
  return upload;
}

function keep(session: Session, upload: Upload): void {
  const uploads = uploadsBySession.get(session) ?? new Map<string, Upload>();
  if (!uploadsBySession.has(session)) {
    uploadsBySession.set(session, uploads);
    session.whenClosed(() => {
      for (const each of uploads.values()) each.abort();
    });
  }
  uploads.set(upload.id, upload);
}

/** Node skips whatever is not base64, which would quietly change the file. */
function decode(text: string): Buffer {
  const data = Buffer.from(text, "base64");
  const padding = text.endsWith("==") ? 2 : Number(text.endsWith("="));
  if (Math.ceil((data.length * 4) / 3) !== text.length - padding)
    throw new ChatError("invalid", "The data is not base64.");
  if (data.length <= limits.fileChunkBytes) return data;
  throw new ChatError("too_large", `One write may carry at most ${formatBytes(limits.fileChunkBytes)}.`);
}

export function fileMethods(parts: Parts): Pick<Handlers, FileMethod> {
  const { files, store } = parts;

  /** The file that history shows with the message: that of its newest revision, else its own. */
  function attachedTo(id: string, reader: Reader): Attachment {
    const stored = visibleEntry(parts, id, reader);
    const newest = store.messages.revisionOf(stored);
    const attached =
      (newest && files.attachedTo(store.messages.toMessage(newest).id)) ?? files.attachedTo(id);
    if (attached) return attached;
    throw new ChatError(
      "not_found",
      `The message ${id} ${stored.entry.erased ? "was deleted" : "has no file"}.`,
    );
  }

  return {
    "upload.open"({ size = 0 }, session) {
      const upload = files.uploads.open(session.reader.user, size);
      keep(session, upload);
      return { upload: upload.id };
    },

    async "upload.write"(params, session) {
      const upload = uploadOf(session, params.upload);
      const release = session.hold();
      try {
        await upload.write(decode(params.data));
        return { size: upload.size };
      } catch (error) {
        // Writes that are already on their way would leave a hole in the file.
        uploadOf(session, params.upload, true).abort();
        throw error;
      } finally {
        release();
      }
    },

    "upload.abort"({ upload }, session) {
      uploadOf(session, upload, true).abort();
      return {};
    },

    async "file.fetch"({ id }, { reader }) {
      const attached = attachedTo(id, reader);
      const { size } = attached.file;
      const fetch = files.fetch(attached);
      const done = await (fetch?.settledWithin(fetchAnswerMs) ?? Promise.resolve(true)).catch((error) =>
        Promise.reject(storageError(error)),
      );
      return { have: done ? size : (fetch?.receivedBytes ?? 0), size, done, source: fetch?.source ?? null };
    },

    async "file.read"({ id, offset, length = limits.fileChunkBytes }, { reader }) {
      const { sha256, size } = attachedTo(id, reader).file;
      const data = await files.blobs.read(sha256, offset, length);
      return { data: data.toString("base64"), end: offset + length >= size };
    },
  };
}
