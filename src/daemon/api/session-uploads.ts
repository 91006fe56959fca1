import { ChatError } from "../../errors.js";
import { quoted } from "../../text/display.js";
import type { Upload } from "../files/uploads.js";
import type { Session } from "./session.js";

/** The open uploads of each session. Only that session can use them, and they are aborted when it closes. */
export class SessionUploads {
  readonly #bySession = new WeakMap<Session, Map<string, Upload>>();

  add(session: Session, upload: Upload): void {
    const uploads = this.#bySession.get(session) ?? new Map<string, Upload>();
    if (!this.#bySession.has(session)) {
      this.#bySession.set(session, uploads);
      session.whenClosed(() => {
        for (const each of uploads.values()) each.abort();
        this.#bySession.delete(session);
      });
    }
    uploads.set(upload.id, upload);
  }

  get(session: Session, id: string): Upload {
    const upload = this.#bySession.get(session)?.get(id);
    if (!upload) throw new ChatError("not_found", `This connection has no upload ${quoted(id)}.`);
    return upload;
  }

  abort(session: Session, upload: Upload): void {
    this.#bySession.get(session)?.delete(upload.id);
    upload.abort();
  }

  /** Removes the upload from its session. The caller must then finish or abort it. */
  take(session: Session, id: string): Upload {
    const upload = this.get(session, id);
    this.#bySession.get(session)?.delete(id);
    return upload;
  }
}
