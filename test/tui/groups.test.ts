import { expect, test } from "vitest";
import { canSwitchUser, startNode } from "../support/cluster.js";
import { NameService, uids } from "../support/name-service.js";
import { keys, openUi } from "../support/terminal.js";

test.runIf(canSwitchUser || process.env.CI)(
  "a group works like a room, and follows its membership",
  async () => {
    const names = new NameService({ "Lab Staff": ["ann", "bob"], other: ["ann"] });
    const node = await startNode(names.options);
    const ann = await node.connect({ user: uids.ann });
    const open = async (user: number) => openUi({ socket: await node.socketAs(user) });
    const [bob, eve] = await Promise.all([open(uids.bob), open(uids.eve)]);
    await ann.send("@%Lab Staff", "first");
    await ann.send("@%Lab Staff", "bob, look");
    await bob.see(/@%Lab\S+ +@1 2/);
    await bob.enter("/join @%other");
    await bob.see('You are not in a group named "other"');

    bob.write(`/join lab${keys.tab}`);
    await bob.seeInput("/join @%Lab%20Staff");
    bob.write(keys.enter);
    await bob.see("private, for the Unix group Lab Staff", "bob, look");
    await bob.enter("helo");
    await bob.see("bob@node1 helo");
    await bob.seeNo("sending…");
    await bob.enter("/edit hello");
    await bob.see("hello (edited)");
    expect(eve.output).not.toContain("Staff");

    names.setGroups({ "Lab Staff": ["ann", "eve"], other: ["ann"] });
    await bob.see("You may have left the group");
    await bob.seeNo("bob, look");
    await eve.see(/@%Lab\S+ +3/);
    await eve.enter("/join @%Lab Staff");
    await eve.see("hello (edited)");
  },
);
