import { ChatError } from "../../../errors.js";
import { limits } from "../../../limits.js";
import type { Params } from "../../../protocol/api/methods.js";
import type { FileInfo, Message } from "../../../protocol/model/message.js";
import { formatTarget, type Target } from "../../../protocol/model/names.js";
import { wellFormed } from "../../../text/well-formed.js";
import type { Deliveries } from "../../messaging/deliveries.js";
import { parseEmoji } from "../../messaging/emoji.js";
import { checkText } from "../../messaging/publisher.js";
import type { Reactions } from "../../messaging/reactions.js";
import type { Sender } from "../../messaging/sender.js";
import type { Targets } from "../../messaging/targets.js";
import { checkScope } from "../../messaging/visibility.js";
import type { Replica } from "../../replication/replica.js";
import type { Handlers } from "../handlers.js";
import type { Session } from "../session.js";
import type { SessionUploads } from "../session-uploads.js";
import { withLogins } from "./logins.js";

interface SendServices {
  sender: Sender;
  reactions: Reactions;
  targets: Targets;
  deliveries: Pick<Deliveries, "wait" | "queued">;
  sessionUploads: Pick<SessionUploads, "take">;
  replica: Pick<Replica, "flush">;
  epoch: string;
}

function checkFileName(name: string): string {
  if (Buffer.byteLength(name) <= limits.fileNameBytes) return wellFormed(name);
  throw new ChatError("too_large", `A file's name may have at most ${limits.fileNameBytes} bytes.`);
}

function checkProducer({ once }: Params<"send">, session: Session): void {
  if (once !== undefined) throw new ChatError("invalid", "Give either `once` or `producer`, not both.");
  // A token's holder may be on another machine, and so may outlive this node's power cut.
  if (session.token) throw new ChatError("forbidden", "A token cannot use a producer. Use a once-key.");
}

export function sendMethods(
  services: SendServices,
): Handlers<"send" | "epoch" | "react" | "delete" | "resolve" | "wait" | "delivery"> {
  const { sender, reactions, targets, deliveries, sessionUploads, replica, epoch } = services;

  /** The session's later requests are paused during the checks, so that they cannot overtake this one. */
  async function sendAfterSlowChecks(
    session: Session,
    params: Params<"send">,
    target: Target,
    text: string,
  ): Promise<Message> {
    const resume = session.pauseRequests();
    let unpin: (() => void) | undefined;
    try {
      const { reader } = session;
      if (targets.mayBeTypo(params.to, target, reader)) await targets.checkForTypo(params.to, target, reader);
      let file: FileInfo | undefined;
      if (params.file) {
        const name = checkFileName(params.file.name);
        const finished = await sessionUploads.take(session, params.file.upload).finish();
        unpin = finished.unpin;
        file = { name, size: finished.size, sha256: finished.sha256 };
      }
      const sent = sender.send(session, params, target, text, file);
      // After the commit the store names the file, so it can be unpinned, and the next send finds the new room.
      replica.flush();
      return sent;
    } finally {
      unpin?.();
      resume();
    }
  }

  return {
    send: withLogins(targets, (params: Params<"send">, session) => {
      const { reader } = session;
      const target = targets.resolveToSend(params.to);
      if (reader.scope) checkScope(reader, formatTarget(target));
      if (params.producer) checkProducer(params, session);
      const text = checkText(params.text, params.file !== undefined);
      const sent =
        params.file !== undefined || targets.mayBeTypo(params.to, target, reader)
          ? sendAfterSlowChecks(session, params, target, text)
          : sender.send(session, params, target, text);
      if (!("user" in target) || params.replace !== undefined || reader.sendOnlyToken) return sent;
      return sent.then(async (message) => {
        const warning = await targets.warnings.about(target, reader);
        return warning === undefined ? message : { ...message, warning };
      });
    }),

    epoch: () => ({ epoch }),

    async react({ id, emoji, remove = false }, session) {
      const resume = session.pauseRequests();
      let reacted: Promise<Message>;
      try {
        reacted = reactions.react(session.reader, id, await parseEmoji(emoji), remove);
      } finally {
        resume();
      }
      return reacted;
    },

    delete: ({ id }, { reader }) => sender.delete(reader, id),

    resolve: withLogins(targets, async ({ to }: Params<"resolve">, { reader }) => {
      const target = targets.resolveToSend(to);
      if (targets.mayBeTypo(to, target, reader)) await targets.checkForTypo(to, target, reader);
      return { to: checkScope(reader, formatTarget(target)) };
    }),

    async wait({ id, for: waitFor = true, timeoutMs }, session) {
      return { nodes: await deliveries.wait(session, id, waitFor, timeoutMs) };
    },

    delivery: ({ ids }, { reader }) => ({ queued: deliveries.queued(reader, ids) }),
  };
}
