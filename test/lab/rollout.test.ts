import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeAll, describe, expect, test } from "vitest";
import type { GuestPlan } from "../../lab/guest.js";
import { connect } from "../../src/client/index.js";
import { serviceSocket } from "../../src/protocol/api/default-paths.js";
import { current, forEachRelease } from "../release/builds.js";
import { rollOut } from "../support/ansible.js";
import { cleanUp, newKey, tempDir } from "../support/cluster.js";
import { type Guest, lab, skipsLabOnly } from "../support/lab.js";
import { endWithSuite } from "../support/lab-cluster.js";
import { expectSameLines } from "../support/same-lines.js";
import { Talker } from "./rollout/talker.js";

const both = lab.guests.slice(0, 2);
const folder = tempDir();
const keyFile = join(folder, "cluster.key");
writeFileSync(keyFile, `${newKey()}\n`);
const room = "#traffic";

const packageOf = ({ root }: { root: string }) =>
  execFileSync("bash", [join(root, "packaging/deb.sh"), tempDir()], { encoding: "utf8" }).trim();

/** Ansible gets a connection of its own, because Dropbear can drop a command that shares one with others. */
const hostOf = ({ login }: GuestPlan) => ({
  ansible_host: "127.0.0.1",
  ansible_port: login?.port,
  ansible_user: "root",
  ansible_ssh_private_key_file: login?.keyFile,
  ansible_ssh_args: "-F none -o ControlMaster=auto -o ControlPersist=30 -o UserKnownHostsFile=/dev/null",
  ansible_ssh_host_key_checking: false,
  ansible_ssh_timeout: 120,
  ansible_control_path_dir: folder,
  // Dropbear has no SFTP server.
  ansible_ssh_transfer_method: "piped",
});

const install = (deb: string, vars = {}) =>
  rollOut({
    hosts: Object.fromEntries(lab.plan.guests.slice(0, 2).map((guest) => [guest.name, hostOf(guest)])),
    vars: {
      rdma_chat_package: deb,
      rdma_chat_key_file: keyFile,
      rdma_chat_config: { peer: "node[1-2]" },
      rdma_chat_links: 1,
      ...vars,
    },
  });

async function clientOf(guest: Guest) {
  const socket = await guest.forwardSocket(serviceSocket, { user: "alice", waitSeconds: 60 });
  const client = await connect({ socket });
  cleanUp(() => client.close());
  return client;
}

const pidOf = async (guest: Guest) => Number(await guest.run("systemctl show --value -p MainPID rdma-chatd"));

/** Collects the room's texts as a reader gets them, across restarts of the daemon. */
async function read(guest: Guest): Promise<string[]> {
  const texts: string[] = [];
  const subscription = await (await clientOf(guest)).subscribe({ to: room, oldest: true });
  const collect = async () => {
    for await (const { text } of subscription) texts.push(text);
  };
  collect().catch((error) => texts.push(`The subscription failed: ${error}`));
  return texts;
}

// One cluster's life: each test goes on from the one before.
forEachRelease((release) => {
  // On a busy host, the upgrade alone comes close to the usual limit of ten minutes.
  describe.skipIf(skipsLabOnly)("the Ansible role under systemd", { timeout: 1_200_000 }, () => {
    endWithSuite();
    let [released, next] = ["", ""];

    beforeAll(async () => {
      const starting = lab.startSystemd(both);
      [released, next] = [packageOf(release), packageOf(current)];
      await starting;
      for (const guest of both) {
        guest.undoLater(`dpkg --purge rdma-chat; rm -rf /var/lib/{,private/}rdma-chat /var/cache/rdma-chat.*
          umount /var/lib/dpkg`);
      }
      // The host's own package database is slow to read from a guest, and has slow triggers.
      const shrinkDatabase = `set -e; libraries=$(dpkg-query --status libc6 libgcc-s1 libstdc++6)
        mount -t tmpfs none /var/lib/dpkg
        mkdir /var/lib/dpkg/{info,updates}; echo "$libraries" >/var/lib/dpkg/status`;
      await Promise.all(both.map((guest) => guest.run(shrinkDatabase)));
    });

    afterEach(async ({ task }) => {
      if (task.result?.state !== "fail") return;
      for (const guest of both) console.error(await guest.run("journalctl --lines 30 -u rdma-chatd"));
    });

    test("it takes bare nodes to a cluster that is linked over RDMA", async () => {
      const { status, output } = await install(released);
      expect(status, output).toBe(0);
      const { peers } = await (await clientOf(both[0])).call("peers", {});
      expect(peers).toMatchObject([{ node: "node2", state: "up", transport: "rdma" }]);
      for (const guest of both) expect(await guest.run("systemctl is-enabled rdma-chatd")).toBe("enabled\n");
    });

    test("it upgrades node by node under traffic, and no message is lost or doubled", async ({
      annotate,
    }) => {
      const readers = await Promise.all(both.map(read));
      const clients = await Promise.all(both.map(clientOf));
      const talkers = both.map(({ name }, index) => new Talker(clients[index], name, room));
      await expect.poll(() => talkers.every(({ sent }) => sent.length > 0)).toBe(true);

      const { status, output, changed } = await install(next);
      expect(status, output).toBe(0);
      expect(changed).toEqual([
        "node1: Copy the package",
        "node1: Install the package",
        "node2: Copy the package",
        "node2: Install the package",
      ]);
      const files = execFileSync("dpkg-deb", ["--info", next, "md5sums"], { encoding: "utf8" }).split("\n");
      for (const guest of both) {
        const installed = await guest.run("cat /var/lib/dpkg/info/rdma-chat.md5sums");
        expectSameLines(installed.split("\n"), files, `the files of ${guest.name}`);
        // The link to a program that has been replaced ends in "(deleted)".
        const program = await guest.run(`readlink /proc/${await pidOf(guest)}/exe`);
        expect(program).toBe("/usr/lib/rdma-chat/node/bin/node\n");
      }

      await Promise.all(talkers.map((talker) => talker.stop()));
      expect(talkers.map(({ interrupted }) => interrupted)).toEqual([true, true]);
      // Each node's messages arrive in order, so nothing that it sent can follow its last one.
      for (const [index, { name, sent }] of talkers.entries()) {
        sent.push((await clients[index].send(room, `${name} ends`)).text);
      }
      const replays = await Promise.all(both.map(read));
      for (const [kind, lists] of Object.entries({ reader: readers, store: replays })) {
        for (const [index, texts] of lists.entries()) {
          for (const { name, sent } of talkers) {
            await expect.poll(() => texts).toContain(sent.at(-1));
            const arrived = texts.filter((text) => text.startsWith(`${name} `));
            expectSameLines(arrived, sent, `the ${kind} of ${both[index].name}, from ${name}`);
          }
        }
      }
      await annotate(talkers.map(({ name, sent }) => `${name} sent ${sent.length} messages.`).join(" "));
    });

    test("it stops at the first node whose links do not return", async () => {
      const otherKey = join(folder, "other.key");
      writeFileSync(otherKey, `${newKey()}\n`);
      const pid = await pidOf(both[1]);
      const { status, output, changed, failed } = await install(next, {
        rdma_chat_key_file: otherKey,
        rdma_chat_links_timeout: "3s",
      });
      expect({ status, changed, failed }, output).toEqual({
        status: 2,
        changed: ["node1: Write the key", "node1: Start the service, or restart it with new settings"],
        failed: ["node1: Wait for the links"],
      });
      expect(output).toContain("0 of 1 expected links are up over rdma");
      expect(await pidOf(both[1])).toBe(pid);
    });
  });
});
