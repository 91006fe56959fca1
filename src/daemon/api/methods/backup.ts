import { ChatError, storageError } from "../../../errors.js";
import type { AdminLog } from "../../admin/admin-log.js";
import { Backup, type BackupServices, checkOwnsState } from "../../backup/backup.js";
import type { Handlers } from "../handlers.js";
import type { Session } from "../session.js";

interface Services extends BackupServices {
  log: Pick<AdminLog, "record">;
}

export function backupMethods(services: Services): Handlers<"backup.open" | "backup.read"> {
  /** Each backup takes disk space for a copy of the store, so there is one at a time. */
  let current: { session: Session; backup: Backup; forget(): void } | null = null;

  function finish(backup: Backup): void {
    backup.close();
    if (current?.backup !== backup) return;
    current.forget();
    current = null;
  }

  /** The session's later requests wait, so that reads come in order. A failure ends the backup. */
  async function step<T>(session: Session, backup: Backup, work: () => Promise<T>): Promise<T> {
    const resume = session.pauseRequests();
    try {
      return await work();
    } catch (error) {
      finish(backup);
      throw storageError(error);
    } finally {
      resume();
    }
  }

  return {
    "backup.open"(_, session) {
      checkOwnsState(session.uid);
      if (current)
        throw new ChatError(
          "limit",
          "Another backup of this node is under way. Try again when it has ended.",
        );
      const backup = new Backup(services);
      current = { session, backup, forget: session.whenDisconnected(() => finish(backup)) };
      return step(session, backup, async () => {
        const size = await backup.open();
        await services.log.record(session.reader.user, "backup");
        return { size };
      });
    },

    "backup.read"(_, session) {
      checkOwnsState(session.uid);
      if (current?.session !== session)
        throw new ChatError("not_found", "This connection has no backup open. Call backup.open first.");
      const { backup } = current;
      return step(session, backup, async () => {
        const { data, end } = await backup.read();
        if (end) finish(backup);
        return { data: data.toString("base64"), end };
      });
    },
  };
}
