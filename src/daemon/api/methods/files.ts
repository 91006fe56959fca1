import assert from "node:assert/strict";
import { ChatError, storageError } from "../../../errors.js";
import { limits } from "../../../limits.js";
import type { Params } from "../../../protocol/api/methods.js";
import { lengthOf, rawBytes, type WithRawBytes, wantsRaw } from "../../../protocol/api/raw-bytes.js";
import type { Reader } from "../../../protocol/model/visibility.js";
import { formatBytes } from "../../../text/units.js";
import type { Blocks } from "../../admin/blocks.js";
import type { Attachment } from "../../files/fetch.js";
import type { Files } from "../../files/files.js";
import type { Messages } from "../../messaging/messages.js";
import type { Handlers } from "../handlers.js";
import type { SessionUploads } from "../session-uploads.js";

interface FileServices {
  files: Pick<Files, "uploads" | "blobs" | "attachedTo" | "fetch" | "readUnverified">;
  messages: Pick<Messages, "fileEntryId">;
  sessionUploads: SessionUploads;
  blocks: Pick<Blocks, "check">;
}

/** `file.fetch` reports its progress after this long, and the client then asks again. */
const fetchAnswerMs = 250;

/** Node skips the characters that are not base64, which would silently change the file, so this checks the length. */
function decode(text: string): Buffer {
  const data = Buffer.from(text, "base64");
  const padding = text.endsWith("==") ? 2 : Number(text.endsWith("="));
  if (Math.ceil((data.length * 4) / 3) === text.length - padding) return data;
  throw new ChatError("invalid", "The data is not valid base64.");
}

function bytesOf({ data, [rawBytes]: raw }: Params<"upload.write"> & WithRawBytes): readonly Buffer[] {
  if (raw && data !== "") throw new ChatError("invalid", "A write with raw bytes must have an empty `data`.");
  const pieces = raw ?? [decode(data)];
  if (lengthOf(pieces) <= limits.fileChunkBytes) return pieces;
  throw new ChatError("too_large", `One write may carry at most ${formatBytes(limits.fileChunkBytes)}.`);
}

export function fileMethods({
  files,
  messages,
  sessionUploads,
  blocks,
}: FileServices): Handlers<"upload.open" | "upload.write" | "upload.abort" | "file.fetch" | "file.read"> {
  function attachmentOf(id: string, reader: Reader): Attachment {
    const attachment = files.attachedTo(messages.fileEntryId(id, reader));
    assert(attachment, "An entry that names a file must have an attachment.");
    return attachment;
  }

  return {
    "upload.open"({ size = 0, [wantsRaw]: raw }: Params<"upload.open"> & WithRawBytes, session) {
      blocks.check(session.reader.user);
      const upload = files.uploads.open(session.reader.user, size);
      sessionUploads.add(session, upload);
      return { upload: upload.id, ...(raw && { raw }) };
    },

    async "upload.write"(params, session) {
      const upload = sessionUploads.get(session, params.upload);
      try {
        blocks.check(session.reader.user);
        return { size: await upload.write(bytesOf(params)) };
      } catch (error) {
        // The upload must end, because the writes that are already on their way would leave a hole in the file.
        sessionUploads.abort(session, upload);
        throw error;
      }
    },

    "upload.abort"({ upload }, session) {
      sessionUploads.take(session, upload).abort();
      return {};
    },

    async "file.fetch"({ id }, { reader }) {
      const attachment = attachmentOf(id, reader);
      const { size } = attachment.file;
      const fetch = files.fetch(attachment, reader.user);
      const done = await (fetch?.settledWithin(fetchAnswerMs) ?? Promise.resolve(true)).catch((error) =>
        Promise.reject(storageError(error)),
      );
      const [have, readable] = done || !fetch ? [size, size] : [fetch.receivedBytes, fetch.writtenBytes];
      return { have, size, done, source: fetch?.source ?? null, readable };
    },

    async "file.read"(params: Params<"file.read"> & WithRawBytes, { reader }) {
      const { id, offset, length = limits.fileChunkBytes } = params;
      const { sha256, size } = attachmentOf(id, reader).file;
      const data = await (params.unverified
        ? files.readUnverified(sha256, offset, length)
        : files.blobs.read(sha256, offset, length));
      const end = offset + length >= size;
      return params[wantsRaw]
        ? { data: "", end, [rawBytes]: [data] }
        : { data: data.toString("base64"), end };
    },
  };
}
