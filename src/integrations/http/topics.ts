import { quoted } from "../../text/display.js";
import { codes, HttpError } from "./errors.js";

/** Returns the target that a topic stands for. It is a room, unless it is `dm-USER`. */
export function targetOfTopic(topic: string): string {
  const user = /^dm-([^\s%,/][^\s,/]*)$/i.exec(topic)?.[1];
  if (user) return `@${user}`;
  // A topic such as @alice is refused, because it would make a public room of what was meant to be private.
  if (/^(?!dm-)[\p{L}\p{M}\p{N}_.-]{1,64}$/iu.test(topic)) return `#${topic}`;
  throw new HttpError(
    codes.topic,
    `${quoted(topic)} is not a topic. Use a room's name, of 1 to 64 letters, digits, dots, dashes or underscores, or dm-USER.`,
  );
}
