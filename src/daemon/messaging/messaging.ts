import type { Settings } from "../config/settings.js";
import type { Network } from "../links/network.js";
import type { Replica } from "../replication/replica.js";
import type { KindTable } from "../store/projections/kind-table.js";
import type { Store } from "../store/store.js";
import type { Groups } from "../system/groups.js";
import { Conversations } from "./conversations.js";
import { Deliveries } from "./deliveries.js";
import { GroupAccess } from "./group-access.js";
import { History } from "./history.js";
import { Importer } from "./importer.js";
import type { EntryKind } from "./kinds/entry-kind.js";
import { Messages } from "./messages.js";
import { Positions } from "./positions.js";
import { Publisher } from "./publisher.js";
import { Quotas } from "./quotas.js";
import { Sender } from "./sender.js";
import { Targets } from "./targets.js";

export type Messaging = ReturnType<typeof createMessaging>;

/** Creates the services that hold the rules of chat. They know nothing of the socket or of JSON-RPC framing. */
export function createMessaging(
  settings: Settings,
  kinds: KindTable<EntryKind>,
  store: Store,
  replica: Replica,
  network: Network,
  groups: Groups,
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
  const conversations = new Conversations({ messages, targets, history, store, replica });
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
  };
}
