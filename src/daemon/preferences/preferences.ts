import { codeOf } from "../../errors.js";
import { limits } from "../../limits.js";
import type { Interests } from "../../protocol/model/attention.js";
import type { Reader } from "../../protocol/model/visibility.js";
import type { Settings } from "../config/settings.js";
import type { SharedMap } from "../shared-state/shared-map.js";
import { ConversationFlag, type FlagName } from "./conversation-flag.js";
import { SeenMentions } from "./seen-mentions.js";
import { type MarkerServices, SharedMarkers } from "./shared-markers.js";
import { ChangeBudget, UserRecords } from "./user-records.js";
import { WordList } from "./word-list.js";

interface PreferenceServices extends Pick<MarkerServices, "store" | "audiencesOf" | "onFailed"> {
  settings: Pick<Settings, "node" | "retainMs">;
  sharedMap: SharedMap;
  /** Called when something of the user's has changed, on this node or another. */
  onChanged(user: string): void;
}

const dayMs = 24 * 3_600_000;

/** All that follows a user from node to node. */
export class Preferences {
  readonly budget = new ChangeBudget();
  readonly highlights: WordList;
  readonly ignored: WordList;
  readonly flags: Record<FlagName, ConversationFlag>;
  readonly markers: SharedMarkers;
  readonly seenMentions: SeenMentions;
  #stopped = false;

  constructor(private readonly services: PreferenceServices) {
    const { settings, sharedMap, store, audiencesOf, onChanged } = services;
    const { node } = settings;
    const { budget } = this;
    const space = (name: string) => {
      const records = new UserRecords(sharedMap, name);
      records.watch(({ owner }) => onChanged(owner));
      return records;
    };
    // A marker has to outlive the messages that it covers, also on a node that keeps them for the default time.
    const keptMs = Math.min(3650 * dayMs, Math.max(30 * dayMs, settings.retainMs));
    this.highlights = new WordList(space("highlight"), budget, {
      plural: "highlight words",
      limit: limits.highlightWords,
      keyOf: (word) => word.toLowerCase(),
    });
    this.ignored = new WordList(space("ignore"), budget, {
      plural: "ignored senders",
      limit: limits.ignoredSenders,
      keyOf: (sender) => sender,
    });
    const flag = (name: FlagName) => new ConversationFlag(name, space(name), budget, store.readMarkers);
    this.flags = { joined: flag("joined"), muted: flag("muted") };
    const onFailed = this.#onFailed;
    this.markers = new SharedMarkers({ node, records: space("read"), store, keptMs, audiencesOf, onFailed });
    this.seenMentions = new SeenMentions(node, space("seen"), budget, keptMs);
  }

  interestsOf({ user, node }: Reader): Interests {
    return { user, node, highlights: this.highlights.of(user), ignored: this.ignored.of(user) };
  }

  /** Shares what only this store has: the markers of an earlier release, and those that a crash held back. It never rejects. */
  async carryOver(): Promise<void> {
    const full = new Set<string>();
    for (const { user, target } of this.services.store.readMarkers.unshared()) {
      if (this.#stopped) return;
      this.markers.share(user, target);
      for (const [name, flag] of Object.entries(this.flags)) {
        if (full.has(`${user} ${name}`)) continue;
        await flag.carryOver(user, target).catch((error) => {
          full.add(`${user} ${name}`);
          if (codeOf(error) !== "limit") this.#onFailed(error);
        });
      }
    }
  }

  stop(): Promise<void> {
    this.#stopped = true;
    return this.markers.stop();
  }

  readonly #onFailed = (error: unknown): void => {
    if (!this.#stopped) this.services.onFailed(error);
  };
}
