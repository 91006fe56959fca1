import { ChatError } from "../../errors.js";
import type { Reader } from "../../protocol/model/visibility.js";
import { escapeControls } from "../../text/display.js";
import type { Groups } from "../system/groups.js";
import { isRootOrSelf } from "../system/host.js";

/** What decides whether a session administers. */
export interface Caller {
  readonly uid: number;
  readonly reader: Reader;
  readonly token: object | null;
}

/** Root, the daemon's own user and the members of `admin-group` administer, but never through a token. */
export class Administrators {
  constructor(
    private group: string | null,
    private readonly groups: Pick<Groups, "isMember">,
  ) {}

  setGroup(group: string | null): void {
    this.group = group;
  }

  async isAdministrator({ uid, reader, token }: Caller): Promise<boolean> {
    if (token) return false;
    if (isRootOrSelf(uid)) return true;
    return this.group !== null && this.groups.isMember(reader.user, this.group);
  }

  /** Rejects with `forbidden` unless the caller is an administrator. */
  async check(caller: Caller): Promise<void> {
    if (await this.isAdministrator(caller)) return;
    const others =
      this.group === null
        ? "root and the daemon's user. The daemon's admin-group setting can add a group"
        : `root, the daemon's user and the members of the group ${this.group}`;
    throw new ChatError(
      "forbidden",
      escapeControls(
        `Only an administrator may do that, and ${caller.reader.user} is not one. The administrators are ${others}.`,
      ),
    );
  }
}
