import { ChatError } from "../../errors.js";
import {
  belongsTo,
  canRead,
  conversationOf,
  type ParsedAddress,
  parseAddress,
  type Reader,
} from "../../protocol/model/visibility.js";
import { escapeControls } from "../../text/display.js";
import type { Audience } from "../store/log/audiences.js";

/** All filters share this. A cache in each would grow with the number of subscriptions times that of audiences. */
const addresses = new WeakMap<Audience, ParsedAddress>();

function addressOf(audience: Audience): ParsedAddress {
  let address = addresses.get(audience);
  if (!address) {
    address = parseAddress(audience);
    addresses.set(audience, address);
  }
  return address;
}

export function isInScope({ scope }: Reader, target: string): boolean {
  return scope === undefined || scope.includes(target);
}

/** Returns the canonical target that it is given, or throws if the reader's token does not cover it. */
export function checkScope(reader: Reader, target: string): string {
  if (isInScope(reader, target)) return target;
  throw new ChatError(
    "forbidden",
    escapeControls(
      `This token is limited to ${reader.scope?.join(", ")}, so it cannot be used for ${target}.`,
    ),
  );
}

/** Decides which audiences one reader may see, optionally narrowed to some targets. Every read goes through one. */
export class AudienceFilter {
  readonly #targets: ReadonlySet<string>;

  constructor(
    readonly reader: Reader,
    targets: readonly string[] = [],
    /** Whether a target stands only for the conversation of that name. */
    private readonly exact = false,
  ) {
    this.#targets = new Set(targets);
  }

  /** Whether the filter has this among its targets. */
  names(target: string): boolean {
    return this.#targets.has(target);
  }

  get hasTargets(): boolean {
    return this.#targets.size > 0;
  }

  includes(audience: Audience): boolean {
    const { reader } = this;
    // Asking about a group may start a look-up, which a reader of other targets has no use for.
    if (audience.checked && this.hasTargets && !this.names(audience.to)) return false;
    if (!canRead(addressOf(audience), reader)) return false;
    if (reader.scope && !reader.scope.some((target) => belongsTo(audience, target, reader))) return false;
    if (this.#targets.size === 0 || this.#targets.has(conversationOf(audience, reader))) return true;
    if (this.exact || audience.to.startsWith("#")) return false;
    return [audience.to, `@${reader.user}`].some(
      (target) => this.#targets.has(target) && belongsTo(audience, target, reader),
    );
  }
}
