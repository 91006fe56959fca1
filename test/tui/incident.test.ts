// One incident from start to end, in the real window. `npm run pictures` makes docs/ui.svg from it.
import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { startWithCable, untilRoom } from "../conversations/support.js";
import { canSwitchUser } from "../support/cluster.js";
import { NameService } from "../support/name-service.js";
import { looks, pictureOf } from "../support/picture.js";
import { keys, openUi } from "../support/terminal.js";

const users = { oncall: 55_101, researcher: 55_102, monitor: 55_103 };

/** With RDMA_CHAT_SCREENS set to a folder, every scene is saved there, on a dark and on a light background. */
function save(ui, name: string) {
  const { RDMA_CHAT_SCREENS: folder } = process.env;
  for (const [look, colours] of folder ? Object.entries(looks) : [])
    writeFileSync(`${folder}/${name}-${look}.svg`, pictureOf(ui.screen, name, colours));
}

test.runIf(canSwitchUser || process.env.CI)(
  "a flood, a question, a reply, a reaction, a partition and a move",
  async () => {
    const { options } = new NameService({}, { users });
    const { nodes, cable } = await startWithCable(options, ["login1", "login2", "gpu07"]);
    const [login1, login2, gpu07] = nodes;
    const researcher = await login2.connect({ user: users.researcher });
    const monitor = await gpu07.connect({ user: users.monitor });
    const windowOn = async (node, user: string, more = {}) =>
      openUi({ socket: await node.socketAs(users[user]) }, more);
    let alerts = 0;
    const flood = (count: number) =>
      Promise.all(
        Array.from({ length: count }, () => {
          alerts++;
          return monitor.send("#ops", `gpu0${alerts % 8} is at ${80 + (alerts % 17)}°C (reading ${alerts})`, {
            level: "warn",
          });
        }),
      );
    await researcher.call("topic", { to: "#ops", text: "Alerts, and who is on them" });
    await researcher.send("#jobs", "run 41 is queued");
    await untilRoom(login1, "#jobs", { messages: 1 });
    await untilRoom(login1, "#ops", { topic: "Alerts, and who is on them" });

    // A newcomer is told what to do, and which rooms there are.
    const ui = await windowOn(login1, "oncall");
    await ui.see("Welcome to rdma-chat, oncall.", /#ops +Alerts, and who is on them/, /#jobs +1 message/);
    save(ui, "welcome");
    await ui.enter("/join ops");
    await ui.see(/^ #ops {2}Alerts, and who is on them/);
    await ui.enter("/highlight NCCL");
    await ui.see("These count as mentions: NCCL.");
    ui.write(keys.escape);
    await ui.seeNo("These count");

    // The question stays in sight under the flood.
    const question = await researcher.send("#ops", "is rack 4 safe to use?");
    await ui.see("safe to use?");
    await flood(200);
    await ui.see("(reading 200)", "200 similar messages", "is rack 4 safe to use?");
    save(ui, "flood");
    ui.write(keys.f4);
    await ui.see("(reading 195)");
    ui.write(keys.f4);
    await ui.see("is rack 4 safe to use?");

    // The person on call takes it.
    await ui.enter("/react eyes");
    await ui.see(/👀 +oncall/);
    await ui.enter("/reply no, draining it with `scontrol update`");
    await ui.see(/╭ re researcher@login2: is rack 4 safe to use\?\n.*no, draining/, "✓");
    const colleague = await windowOn(login2, "researcher", { columns: 200, rows: 50 });
    await colleague.see(/#ops +@1/);
    colleague.write(keys.f3);
    await colleague.see(/● .*#ops +oncall@login1 +\(reply\) no, draining/);
    colleague.write(keys.enter);
    await colleague.see("Enter goes to what it answers", /👀 +oncall/);
    colleague.write(keys.enter);
    await colleague.see(new RegExp(`· ${question.id} *\n`), "200 similar messages");
    colleague.write(keys.shiftDown.repeat(2));
    await colleague.see("Enter goes to what it answers");
    await colleague.enter("/react :+1:");
    await ui.see(/👍 +researcher/);
    await colleague.enter("/topic Rack 4 is hot. oncall is draining it.");
    await ui.see("Rack 4 is hot.");

    // The node is cut off, and what it says meanwhile arrives late.
    cable.cut();
    await ui.see("1 down");
    await ui.enter("/msg gpu07: please stop new jobs");
    await ui.see("Queued for gpu07, which is down.");
    await monitor.send("#ops", "```\nFAN  RPM    STATE\n3    0      failed\n```", {
      level: "error",
      title: "A fan has stopped",
      tags: ["rack4"],
    });
    await researcher.send("#jobs", "run 41 died with an nccl timeout");
    await researcher.send("#ops", "thanks, moving my job to rack 2");
    await ui.see("rack 2", /#jobs +@1 2/);
    save(ui, "partition");
    await untilRoom(await login2.connect({ user: users.oncall }), "#ops", { unread: 0, joined: true });
    ui.write(keys.ctrl("c").repeat(2));
    expect(await ui.exited).toBe(0);
    cable.mend();
    await untilRoom(login2, "#ops", { messages: 204 });

    // On another node, only the late message and the other room are unread.
    const moved = await windowOn(login2, "oncall");
    await moved.see(/#ops +1 *│/, /#jobs +@1 2/, ({ title }) => title === "(3) @1 #general - rdma-chat");
    moved.write(keys.f3);
    await moved.see("1 unread", /● .*#jobs .*nccl timeout/);
    save(moved, "mentions");
    moved.write(keys.escape);
    await moved.seeNo("Mentions");
    await moved.enter("/search from:monitor level:error in:ops since:1h");
    await moved.see("1 hit", "ERROR A fan has stopped");
    moved.write(keys.escape);
    await moved.seeNo("1 hit");
    await moved.enter("/join ops");
    await moved.see(
      /── unread ─+\n.*ERROR A fan has stopped/,
      "  FAN  RPM    STATE",
      "[rack4]",
      "is rack 4 safe to use?",
      "200 similar messages",
    );
    save(moved, "moved-80x24");
    moved.resize(200, 50);
    await moved.see(/Chats.*Nodes/, ({ lines }) => lines[48].includes("via TCP"), "200 similar messages");
    save(moved, "moved-200x50");
    moved.resize(124, 18);
    await moved.see(
      ({ lines }) => lines[0].includes("F3 mentions") && lines[16].includes("via TCP"),
      "is rack 4 safe to use?",
    );
    const { RDMA_CHAT_PICTURES: folder } = process.env;
    if (folder)
      writeFileSync(
        `${folder}/ui.svg`,
        pictureOf(moved.screen, "The chat window of rdma-chat, during a scripted incident"),
      );

    await moved.enter("/ignore monitor");
    await moved.see("200 hidden messages", "201 hidden by /ignore");
    await moved.enter("/unignore monitor");
    await moved.see("200 similar messages");
    await researcher.call("delete", { id: question.id });
    await moved.see("╭ re researcher@login2: (deleted)");
    expect(moved.screen.text).not.toMatch(/safe to use|👀/);
    moved.resize(80, 24);
    await moved.enter("/rooms");
    await moved.see(/#ops .*Rack 4 is hot/);
    save(moved, "rooms");
    moved.write(keys.f1);
    await moved.see("//TEXT");
    save(moved, "help");
  },
);
