import { ChatError } from "../../errors.js";
import {
  formatTarget,
  generalRoom,
  isUserName,
  parseNodeName,
  parseTarget,
  splitSender,
  type Target,
} from "../../protocol/model/names.js";
import type { Reader } from "../../protocol/model/visibility.js";
import { escapeControls, quoted } from "../../text/display.js";
import { nearest } from "../../text/nearest.js";
import type { Network } from "../links/network.js";
import type { Replica } from "../replication/replica.js";
import type { Store } from "../store/store.js";
import type { Groups } from "../system/groups.js";
import { userId } from "../system/host.js";
import { RecipientWarnings, type WarningStore } from "./recipient-warnings.js";

const digitsOf = (name: string) => name.replace(/\D/g, "");

/** Resolves the targets that users type, and catches those that are well formed but almost surely a typing mistake. */
export class Targets {
  /** A busy sender names the same target again and again, so the last one is kept parsed. */
  #last = { text: generalRoom, target: parseTarget(generalRoom) };
  readonly warnings: RecipientWarnings;

  constructor(
    private readonly node: string,
    private readonly store: Pick<Store, "nodes" | "counters" | "audiences"> & WarningStore,
    private readonly replica: Pick<Replica, "directory">,
    private readonly network: Pick<Network, "nodeForHost" | "configuredNames" | "isForgotten">,
    private readonly groups: Pick<Groups, "isMember">,
  ) {
    this.warnings = new RecipientWarnings(store, replica);
  }

  /** Returns the name of the node that the text stands for, which may also be a configured host name. */
  resolveNode(text: string): string {
    const name = parseNodeName(text);
    const node = this.#findNode(name);
    if (this.network.isForgotten(node ?? name)) {
      throw new ChatError(
        "unknown_node",
        `An administrator has forgotten the node ${node ?? name}. It will be known again if its daemon starts and links.`,
      );
    }
    if (node !== null) return node;
    const host = name.split(".")[0] ?? name;
    // Whoever types gpu02 on gpu01 means another machine.
    const names = [...this.store.nodes.names, ...this.network.configuredNames, this.node].filter(
      (known) => known !== this.node || digitsOf(known) === digitsOf(host),
    );
    const suggestion = nearest(host, names);
    throw new ChatError(
      "unknown_node",
      `No node named ${quoted(name)} is known or configured. ${suggestion ? `Did you mean ${suggestion}? ` : ""}\`rdma-chat peers\` lists the nodes.`,
      { suggestion },
    );
  }

  isNode(name: string): boolean {
    return name === this.node || this.store.nodes.has(name);
  }

  resolve(text: string): Target {
    const target = this.#parse(text);
    if ("user" in target && !isUserName(target.user)) {
      throw new ChatError(
        "invalid",
        `${quoted(target.user)} is not a user name, and no login here has that name. If part of it is the message, take that out of the quotes.`,
      );
    }
    // A conversation with a forgotten node can still be read.
    if (!("node" in target) || this.network.isForgotten(target.node)) return target;
    return { ...target, node: this.resolveNode(target.node) };
  }

  /** Like `resolve`, but it also refuses a node that has been forgotten. */
  resolveToSend(text: string): Target {
    const target = this.resolve(text);
    if ("node" in target) this.resolveNode(target.node);
    return target;
  }

  /** Whether `resolve` refuses the text unless `lookUpLogin` finds a login in it, such as `@ed fox` or `cy@ad.example`. */
  mayBeLogin(text: string): boolean {
    if (!text.includes("@")) return false;
    const target = this.#parse(text);
    if (!("user" in target)) return false;
    return target.user.includes(" ") || (target.kind === "user" && this.#findNode(target.node) === null);
  }

  /** Returns the target of the login that the text names, or else the text. Nodes know a login with a space by its uid. */
  async lookUpLogin(text: string): Promise<string> {
    const target = this.#parse(text);
    if (!this.mayBeLogin(text) || !("user" in target)) return text;
    const isWhole = target.kind === "user" && this.#findNode(target.node) === null;
    const login = isWhole ? text : target.user;
    if (isUserName(login)) return (await this.#isUser(login)) ? `@${login}` : text;
    const uid = await userId(login).catch(() => null);
    if (uid === null) return text;
    return isWhole ? `@${uid}` : formatTarget({ ...target, user: String(uid) });
  }

  /**
   * Whether the slower `checkForTypo` must pass before sending. It must for a new room that is written without `#`,
   * and for an unknown user whose name looks wrong. A token's scope was checked when the token was made.
   */
  mayBeTypo(text: string, target: Target, reader?: Reader): boolean {
    if (target.kind === "node" || target.kind === "group" || reader?.scope) return false;
    if (reader?.sendOnlyToken) return target.kind === "room" && !text.startsWith("#");
    if (target.kind !== "room") {
      const looksWrong =
        /[A-Z,@]/.test(target.user) ||
        this.#findNode(target.user) !== null ||
        this.store.audiences.hasGroup(target.user);
      return looksWrong && !this.#hasSeenUser(target.user);
    }
    if (text.startsWith("#")) return false;
    const room = formatTarget(target);
    return room !== generalRoom && !this.store.audiences.find(room, "");
  }

  checkForTypo(text: string, target: Target, reader?: Reader): Promise<void> {
    if (reader?.sendOnlyToken) return this.#checkRoomBlindly(text);
    return "user" in target
      ? this.#checkRecipient(target, reader?.user)
      : this.#checkNewRoom(text, reader?.user);
  }

  #parse(text: string): Target {
    if (text !== this.#last.text) this.#last = { text, target: parseTarget(text) };
    return this.#last.target;
  }

  #findNode(name: string): string | null {
    return this.isNode(name) ? name : this.network.nodeForHost(name);
  }

  #hasSeenUser(user: string): boolean {
    return (
      this.store.counters.bytesOf(user) > 0 ||
      this.replica.directory.people.some((person) => person.user === user)
    );
  }

  async #isUser(user: string): Promise<boolean> {
    return isUserName(user) && (this.#hasSeenUser(user) || (await userId(user).catch(() => null)) !== null);
  }

  /** It is false for anyone but a member, so that no error shows that a group has a conversation. */
  async #talksInGroup(sender: string | undefined, group: string): Promise<boolean> {
    if (sender === undefined || !this.store.audiences.hasGroup(group)) return false;
    return this.groups.isMember(sender, group).catch(() => false);
  }

  /** An unknown name may belong to a user of another node, so it is refused only if it has a likelier meaning. */
  async #checkRecipient(target: Extract<Target, { user: string }>, sender?: string): Promise<void> {
    const { user } = target;
    if (await this.#isUser(user)) return;
    const refuse = (remedy: string, suggestion?: string) =>
      new ChatError("ambiguous_target", `No user named ${quoted(user)} is known here. ${remedy}`, {
        suggestion,
      });
    const suggest = (suggestion: string) => refuse(`Did you mean ${suggestion}?`, suggestion);
    if (user.includes(",")) {
      throw refuse("A message has only one target, so send it to each person in turn, or to a room.");
    }
    const lower = user.toLowerCase();
    if (await this.#isUser(lower)) throw suggest(formatTarget({ ...target, user: lower }));
    if (await this.#talksInGroup(sender, user)) throw suggest(`@%${user}`);
    if (target.kind !== "person") return;
    if (this.#findNode(lower) !== null) throw suggest(`${lower}:`);
    if (this.#findNode(splitSender(lower).node) !== null) throw suggest(user);
  }

  /**
   * A send-only token must not learn which rooms exist or who has written, so this asks only the name service. It
   * still keeps a message that was meant for a person out of a public room.
   */
  async #checkRoomBlindly(text: string): Promise<void> {
    const name = text.toLowerCase();
    if (`#${name}` === generalRoom) return;
    const isLogin = async () => (await userId(name).catch(() => null)) !== null;
    if (!/^%|,/.test(name) && this.#findNode(name) === null && !(await isLogin())) return;
    throw new ChatError(
      "ambiguous_target",
      `${quoted(text)} may not be meant as a room. Write one target in full, as '#ROOM', @%GROUP, @USER or NODE:.`,
    );
  }

  async #checkNewRoom(text: string, sender?: string): Promise<void> {
    const name = text.toLowerCase();
    const refuse = (problem: string, remedy: string, suggestion?: string) =>
      new ChatError(
        "ambiguous_target",
        `${quoted(text)} ${problem}, and no room has that name yet. ${remedy}, or write ${escapeControls(`'#${name}'`)} to create the room.`,
        { suggestion },
      );
    const suggest = (problem: string, suggestion: string) =>
      refuse(problem, `Write ${suggestion} to send a direct message`, suggestion);
    if (name.includes(",")) throw refuse("is a list", "Send to each target in turn");
    const group = text.replace(/^%/, "");
    const isGroup =
      group === text ? this.#talksInGroup(sender, group) : sender && this.groups.isMember(sender, group);
    if (await isGroup) {
      const suggestion = `@%${group}`;
      throw refuse(
        "is one of your groups",
        `Write ${escapeControls(suggestion)} to send to its members`,
        suggestion,
      );
    }
    // This finds the node in names such as gpu01:/tmp and gpu01.cluster.example.
    const host = this.#findNode(name) === null ? (name.split(/[:.]/)[0] ?? "") : name;
    const node = this.#findNode(host);
    if (node !== null) throw suggest(host === name ? "is a node" : "starts with a node's name", `${node}:`);
    for (const user of new Set([text, name])) {
      if (await this.#isUser(user)) throw suggest("is a user", `@${user}`);
    }
  }
}
