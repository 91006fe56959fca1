import type { Reader } from "../../protocol/model/visibility.js";
import type { Settings } from "../config/settings.js";
import type { Network } from "../links/network.js";
import { Preferences } from "../preferences/preferences.js";
import type { Replica } from "../replication/replica.js";
import type { SharedMap } from "../shared-state/shared-map.js";
import type { KindTable } from "../store/projections/kind-table.js";
import type { Store } from "../store/store.js";
import type { Groups } from "../system/groups.js";
import { Conversations } from "./conversations.js";
import { Deliveries } from "./deliveries.js";
import { GroupAccess } from "./group-access.js";
import { History } from "./history.js";
import { Importer } from "./importer.js";
import type { EntryKind } from "./kinds/entry-kind.js";
import { Mentions } from "./mentions.js";
import { Messages } from "./messages.js";
import { Positions } from "./positions.js";
import { Publisher } from "./publisher.js";
import { Quotas } from "./quotas.js";
import { Reactions } from "./reactions.js";
import { ReadProgress } from "./read-progress.js";
import { Sender } from "./sender.js";
import { Targets } from "./targets.js";
import { Topics } from "./topics.js";
import { AudienceFilter } from "./visibility.js";

export type Messaging = ReturnType<typeof createMessaging>;

interface MessagingServices {
  kinds: KindTable<EntryKind>;
  store: Store;
  replica: Replica;
  network: Network;
  groups: Groups;
  sharedMap: SharedMap;
  /** Called when the list of conversations has changed for one user, or without a user for everyone. */
  onRoomsChanged(user?: string): void;
  /** Called when work that no request waits for has failed. */
  onFailed(error: unknown): void;
}

/** Creates the services that hold the rules of chat. They know nothing of the socket or of JSON-RPC framing. */
export function createMessaging(
  settings: Settings,
  { kinds, store, replica, network, groups, sharedMap, onRoomsChanged, onFailed }: MessagingServices,
) {
  const { node } = settings;
  const messages = new Messages(store, replica, kinds);
  const targets = new Targets(node, store, replica, network, groups);
  const quotas = new Quotas(settings, store);
  const groupAccess = new GroupAccess(groups, store);
  const publisher = new Publisher({ node, kinds, messages, quotas, groupAccess, store, replica, network });
  const deliveries = new Deliveries({ node, messages, targets, store, replica, network });
  const sender = new Sender(store, replica, messages, publisher, deliveries);
  const importer = new Importer(settings, store, replica, publisher);
  const history = new History(store, replica, messages, targets);
  const audiencesOf = (user: string, target: string) => {
    // A marker shows its user nothing, so it need not wait for the name service.
    const reader: Reader = { user, node, isMember: () => true };
    return messages.audiencesIn(new AudienceFilter(reader, [target], true));
  };
  const preferences = new Preferences({
    settings,
    sharedMap,
    store,
    audiencesOf,
    onChanged: onRoomsChanged,
    onFailed,
  });
  const topics = new Topics(sharedMap, preferences.budget, () => onRoomsChanged());
  const reading = { messages, history, preferences, progress: new ReadProgress(preferences), store, replica };
  const conversations = new Conversations({ ...reading, targets, topics });
  const positions = new Positions({ settings, store, messages, history });
  return {
    positions,
    messages,
    groupAccess,
    targets,
    quotas,
    publisher,
    deliveries,
    sender,
    importer,
    history,
    conversations,
    preferences,
    topics,
    mentions: new Mentions(reading),
    reactions: new Reactions(store, messages, publisher),
  };
}
