import { ChatError } from "../../errors.js";
import { quoted } from "../../text/display.js";
import { nearest } from "../../text/nearest.js";

/** Asks for the coloured form of a character. Keyboards differ in where they put it. */
const emojiSelector = "\uFE0F";
const withoutSelectors = (text: string) => text.replaceAll(emojiSelector, "");

/** Returns the one spelling that an emoji is stored in. It takes the short names that GitHub and Slack share. */
export async function parseEmoji(text: string): Promise<string> {
  // The list is large, and most daemons never need it.
  const { gemoji, nameToEmoji } = await import("gemoji");
  const name = text.replace(/^:(.+):$/, "$1").toLowerCase();
  if (Object.hasOwn(nameToEmoji, name)) return nameToEmoji[name] as string;
  const bare = withoutSelectors(text);
  const listed = gemoji.find(({ emoji }) => withoutSelectors(emoji) === bare);
  if (listed) return listed.emoji;
  // The list has no skin tones, and lacks the newest emoji.
  // biome-ignore lint/complexity/useRegexLiterals: the compiler's target does not allow the v flag in a literal
  if (new RegExp("^\\p{RGI_Emoji}$", "v").test(text)) return text;
  const suggestion = nearest(name, Object.keys(nameToEmoji));
  const advice = suggestion
    ? `Did you mean :${suggestion}:?`
    : "Give one emoji, or a name such as :+1:, :eyes: or :white_check_mark:.";
  throw new ChatError("invalid", `${quoted(text)} is not an emoji. ${advice}`);
}
