import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { rollOut } from "../support/ansible.js";
import { canSwitchUser, newKey, Program, tempDir } from "../support/cluster.js";
import { shell } from "./installation.js";
import { basePackage, oldRoot } from "./rhel8.js";
import { throwawayRoot } from "./throwaway-root.js";

// These tests leave out the role's service tasks, which test/lab/rollout.test.ts runs under systemd.
const folder = tempDir();
const key = newKey();
const config = { peer: ["gpu[01-02]", "login1"], tos: 106, discover: true, retain: "90d" };
const installing = ["node: Copy the package", "node: Install the package"];
const writing = ["node: Write the config", "node: Write the key"];

function write(name: string, text: string): string {
  writeFileSync(join(folder, name), text, { mode: 0o600 });
  return join(folder, name);
}

const families = {
  deb: {
    prepare: async () => "true",
    buildNewer: `mkdir -p -m 755 newer/DEBIAN
      printf 'Package: rdma-chat\\nVersion: 99\\nArchitecture: all\\n' >newer/DEBIAN/control
      dpkg-deb --build newer >&2; ls $PWD/newer.deb`,
    version: "dpkg-query --show rdma-chat",
  },
  rpm: {
    // Debian's rpm database is empty, so a stand-in provides what the package requires.
    prepare: async () => `rpm --install ${await basePackage(await oldRoot())}`,
    buildNewer: `printf '%s\\n' 'Name: rdma-chat' 'Version: 99' 'Release: 1' 'Summary: A stand-in' 'License: MIT' \\
      %description %files >newer.spec
      rpmbuild -bb --quiet --define "_topdir $PWD" newer.spec >&2; ls $PWD/RPMS/*/*.rpm`,
    version: "rpm --query rdma-chat",
  },
};

/** A node with one family's package, which the role reaches through Ansible's local connection. */
function useNode(family: keyof typeof families) {
  const node = {
    file: "",
    wrapper: [] as string[],
    async run(script: string) {
      const [command, ...args] = [...node.wrapper, "bash", "-ec", script];
      const { status, stdout, stderr } = await new Program(command, args, { input: "" }).exited;
      expect(status, `${script}\n${stdout}${stderr}`).toBe(0);
      return stdout;
    },
    apply: (vars = {}, flags: string[] = [], others = {}) =>
      rollOut({
        wrapper: node.wrapper,
        flags: ["--skip-tags", "rdma_chat_service", "--diff", ...flags],
        hosts: { node: { ansible_connection: "local" }, ...others },
        vars: {
          rdma_chat_package: node.file,
          rdma_chat_key_file: write("cluster.key", `${key}\n`),
          rdma_chat_config: config,
          rdma_chat_links: 2,
          ...vars,
        },
      }),
  };
  beforeAll(async () => {
    node.file = (await shell(`bash packaging/${family}.sh ${folder}`, ".")).trim();
    // This root has its own /etc, so the programs in it may use their default paths.
    node.wrapper = [...(await throwawayRoot()), "env", "--unset", "RDMA_CHAT_CONFIG_DIR"];
    await node.run(await families[family].prepare());
  });
  return node;
}

/** Declares the tests that do not depend on the kind of package. */
function testSettings(node: ReturnType<typeof useNode>): void {
  test.each([
    ["variable", { rdma_chat_links: "all" }, "A variable is missing or wrong"],
    ["config", { rdma_chat_config: { pear: "gpu01" } }, "pear"],
    ["key", { rdma_chat_key_file: write("mistyped.key", `!${key}\n`) }, "This is not a base64 key"],
  ])("a bad %s is refused with its reason, and the node keeps its own", async (_, vars, reason) => {
    const before = await node.run("cat /etc/rdma-chat/*");
    const { status, output } = await node.apply(vars, ["-vvvv"]);
    expect(status, output).toBe(2);
    expect(output).toContain(reason);
    expect(output).not.toContain(key);
    expect(await node.run("cat /etc/rdma-chat/*")).toBe(before);
  });

  test("settings change on a node where the service has run, and their text stays as it was written", async () => {
    await node.run("install -d -o nobody /var/lib/rdma-chat");
    const path = `/var/lib/it's "$(ü)" \\ #1`;
    const { status, output, changed } = await node.apply({
      rdma_chat_config: { ...config, socket: path },
      rdma_chat_key_file: write("other.key", `${newKey()}\n`),
    });
    expect({ status, changed }, output).toEqual({ status: 0, changed: writing });
    expect(await node.run("rmdir /var/lib/rdma-chat; rdma-chatd --check")).toContain(
      `socket = ${JSON.stringify(path)}`,
    );
  });

  test("a node that cannot be reached is reported, and the others go on", async () => {
    const { status, output, changed, failed } = await node.apply({}, [], {
      away: { ansible_host: "127.0.0.1" },
    });
    expect({ status, changed, failed }, output).toEqual({
      status: 4,
      changed: writing,
      failed: ["away: Read the node's state"],
    });
  });
}

// In each block, a test goes on from the one before.
describe.skipIf(!canSwitchUser && !process.env.CI)("the Ansible role, on a node with no network", () => {
  describe.each(["deb", "rpm"] as const)("with the .%s", (family) => {
    const node = useNode(family);

    test("a dry run lists its changes, and makes none", async () => {
      const { status, output, changed } = await node.apply({}, ["--check"]);
      expect({ status, changed }, output).toEqual({
        status: 0,
        changed: ["node: Copy the package", ...writing],
      });
      expect(output).not.toContain(key);
      expect(await node.run("find /etc /usr/bin /var/cache -maxdepth 1 -name 'rdma-chat*'")).toBe("");
    });

    test("it installs the package, the config and a vault's key, and never prints the key", async () => {
      const [vault, password] = [write("vault.key", `${key}\n`), write("password", "open sesame")];
      await node.run(`ansible-vault encrypt --vault-password-file ${password} ${vault} 2>&1 | cat
        grep -q ANSIBLE_VAULT ${vault}`);
      const flags = ["-vvvv", "--vault-password-file", password];
      const { status, output, changed } = await node.apply({ rdma_chat_key_file: vault }, flags);
      expect({ status, changed }, output).toEqual({
        status: 0,
        changed: [...installing, ...writing],
      });
      expect(output).not.toContain(key);
      expect(
        await node.run("cd /etc/rdma-chat; stat -c '%U %a' config.toml cluster.key; cat cluster.key"),
      ).toBe(`root 644\nroot 600\n${key}\n`);
      expect(await node.run("rdma-chatd --check")).toMatch(
        /gpu01.*gpu02.*login1.*discover = true.*tos = 106.*retain = "90d"/s,
      );
    });

    test("a second run changes nothing", async () => {
      expect(await node.apply()).toMatchObject({ status: 0, changed: [] });
    });

    test("a package that it has no record of is installed again, and the service stays enabled", async () => {
      await node.run("rm /var/cache/rdma-chat.installed; systemctl enable rdma-chatd");
      const { status, output, changed } = await node.apply();
      expect({ status, changed }, output).toEqual({ status: 0, changed: installing });
      expect(await node.run("systemctl is-enabled rdma-chatd")).toBe("enabled\n");
    });

    if (family === "deb") testSettings(node);

    test("a newer version is installed, and an older one is then refused", async () => {
      const { buildNewer, version } = families[family];
      const newer = (await node.run(`cd ${tempDir()}; ${buildNewer}`)).trim();
      const upgrade = await node.apply({ rdma_chat_package: newer });
      expect(upgrade, upgrade.output).toMatchObject({ status: 0, changed: installing });

      const { output, failed } = await node.apply();
      expect(failed, output).toEqual(["node: Install the package"]);
      expect(output).toMatch(/which is newer than .* is already installed/);
      expect(await node.run(version)).toMatch(/^rdma-chat[\t-]99\b/);
    });
  });
});
