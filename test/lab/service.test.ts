import { execFileSync } from "node:child_process";
import { afterEach, beforeAll, describe, expect, test } from "vitest";
import { connect } from "../../src/client/index.js";
import { serviceSocket } from "../../src/protocol/api/default-paths.js";
import { type Guest, lab, quote, skipsLabOnly } from "../support/lab.js";

const [first, second] = lab.guests;
const both = [first, second];
/** A guest sees the host's Node and compilers. A compute node has neither. */
const hidden = "node npm cc c++ gcc g++ make cmake";
let deb = "";

const show = async (guest: Guest, property: string, unit = "rdma-chatd") =>
  (await guest.run(`systemctl show --value -p ${property} ${unit}`)).trim();

/** A client on the host, which is many times faster than one on the guest. */
async function call(guest: Guest, method, params = {}) {
  const client = await connect({ socket: await guest.forwardSocket(serviceSocket, { user: "alice" }) });
  return client.call(method, params).finally(() => client.close());
}

const linkOf = async (guest: Guest) => (await call(guest, "peers")).peers.find(({ state }) => state === "up");
const linked = () => expect.poll(() => linkOf(first)).toMatchObject({ node: "node2", transport: "rdma" });
const textsOf = async (guest: Guest, to: string) =>
  (await call(guest, "history", { to })).messages.map(({ text }) => text);

/** The journal from its last lines on. Polling it would take the guest's one processor from the daemon. */
async function follow(guest: Guest, unit = "rdma-chatd") {
  const journal = await guest.spawn(`journalctl --follow --lines 5 -o cat -u ${unit}`);
  await journal.waitFor("\n");
  return journal;
}

// One node's life, from install to purge: each test goes on from the one before.
describe.skipIf(skipsLabOnly)("the Debian package under systemd", () => {
  beforeAll(async () => {
    deb = quote(execFileSync("bash", ["packaging/deb.sh", lab.shared], { encoding: "utf8" }).trim());
    await lab.startSystemd(both);
    for (const guest of both) {
      guest.undoLater(`systemctl stop rdma-chatd user@42001; dpkg --purge rdma-chat
        rm -rf /var/lib/{,private/}rdma-chat /etc/rdma-chat /etc/systemd/system/rdma-chat*
        xargs -r umount <$HOME/hidden; rm $HOME/hidden`);
    }
    const install = `set -e
      for name in ${hidden}; do type -ap $name || true; done | xargs realpath | sort -u >$HOME/hidden
      xargs -n1 mount --bind /dev/null <$HOME/hidden
      # As far as dpkg knows, the node has three libraries and nothing else.
      libraries=$(dpkg-query --status libc6 libgcc-s1 libstdc++6)
      mount -t tmpfs none /var/lib/dpkg; echo /var/lib/dpkg >>$HOME/hidden
      mkdir /var/lib/dpkg/{info,updates}; echo "$libraries" >/var/lib/dpkg/status
      dpkg --install ${deb}
      echo 'peer = "node[1-2]"' >>/etc/rdma-chat/config.toml
      echo 'import-user = "rdma-chat-bridge"' >>/etc/rdma-chat/config.toml`;
    await Promise.all(both.map((guest) => guest.run(install)));
    await second.run("cat >/etc/rdma-chat/cluster.key", {
      input: await first.run("cat /etc/rdma-chat/cluster.key"),
    });
  });

  afterEach(async ({ task }) => {
    if (task.result?.state !== "fail") return;
    for (const guest of both)
      console.error(await guest.run("journalctl --lines 40 _TRANSPORT=stdout + _TRANSPORT=journal"));
  });

  test("the service starts before the RDMA device exists, and moves to it", async () => {
    await first.removeDevice();
    await Promise.all(both.map((guest) => guest.run("systemctl enable --now --no-reload rdma-chatd")));
    await expect.poll(() => linkOf(first)).toMatchObject({ transport: "tcp" });
    await first.addDevice();
    await linked();
    await expect.poll(() => show(first, "StatusText")).toContain("1 on RDMA, 0 on TCP");
  });

  test("ordinary users chat, through a daemon that is not root and may pin memory", async () => {
    await first.run("rdma-chat send --wait --timeout 2m ops hello", { user: "alice" });
    const message = JSON.parse(await second.run("rdma-chat history ops --json", { user: "bob" }));
    expect(message).toMatchObject({ from: "alice@node1", text: "hello" });
    const state = await first.run(`cat /proc/${await show(first, "MainPID")}/{status,limits}`);
    expect(state).toMatch(/^Uid:\s+[1-9].*^Seccomp:\s+2.*^Max locked memory\s+unlimited/ms);
  });

  test("systemd-analyze is content with the installed units", async () => {
    const verify = "systemd-analyze verify --man=no /lib/systemd/system/rdma-chat*.service";
    expect(await first.exec(verify)).toEqual({ status: 0, stdout: "", stderr: "" });
    const report = await first.run("systemd-analyze security rdma-chatd");
    expect(Number(/Overall exposure level.*: ([\d.]+)/.exec(report)?.[1])).toBeLessThanOrEqual(2);
  });

  test("a reload drops no link, fails on a bad config, and never ignores a new key", async () => {
    const { since } = await linkOf(first);
    const journal = await follow(first);
    await first.run("systemctl reload rdma-chatd");
    await journal.waitFor('"event":"reloaded"');

    const reloadWith = (file: string, line: string) =>
      first.exec(`echo ${quote(line)} >>${file}; systemctl reload rdma-chatd; status=$?
        sed -i '$d' ${file}; exit $status`);
    expect((await reloadWith("/etc/rdma-chat/config.toml", "pear = 1")).status).toBe(1);
    const errors = () => first.run("journalctl -o cat -t rdma-chatd -p err");
    await expect.poll(errors).toContain("pear");
    // Whether a reload renews credentials depends on systemd's version. It must never ignore the key in silence.
    const { status } = await reloadWith("/etc/rdma-chat/cluster.key", "A".repeat(44));
    if (status === 0) await journal.waitFor('"keys":2');
    else await expect.poll(errors).toContain("systemctl restart rdma-chatd.service");
    expect(await linkOf(first)).toMatchObject({ since, transport: "rdma" });
  });

  test.each([
    ["killed", "KILL", "signal"],
    ["frozen", "STOP", "watchdog"],
  ])("a %s daemon is restarted, and nothing is lost", async (room, signal, result) => {
    const to = `#${room}`;
    const pid = await show(first, "MainPID");
    await call(first, "send", { to, text: "before" });
    const journal = await follow(first);
    await first.run(`kill -${signal} ${pid}`);
    await call(second, "send", { to, text: "meanwhile" });
    await journal.waitFor(new RegExp(`result '${result}'.*Started`, "s"));
    await linked();
    expect(await show(first, "MainPID")).not.toBe(pid);
    for (const guest of both) {
      await expect.poll(async () => (await textsOf(guest, to)).sort()).toEqual(["before", "meanwhile"]);
    }
  });

  test("the bridge's unit shares a room, as a user of its own", async () => {
    const nats = `127.0.0.1:${first.port + 2}`;
    const flags = `--jetstream --store_dir ${await first.tempDir()} --addr ${nats.replace(":", " --port ")}`;
    await (await first.spawn(`PATH=$PATH:/usr/sbin; exec nats-server ${flags}`)).waitFor("Server is ready");
    first.undoLater("systemctl stop rdma-chat-bridge; rm -f /etc/rdma-chat/bridge.env");
    await first.run(`set -e
      printf 'NATS_URL=${nats}\\nCLUSTER=east\\nROOMS=shared #also\\n' >/etc/rdma-chat/bridge.env
      systemctl start rdma-chat-bridge`);
    await (await follow(first, "rdma-chat-bridge")).waitFor("Sharing #shared, #also as east");
    await first.run(`socat -t 60 - TCP:${nats}`, {
      input: 'CONNECT {}\r\nPUB rdma-chat.shared.west 13\r\n{"text":"hi"}\r\nPING\r\n',
    });
    await expect.poll(() => textsOf(first, "#shared")).toEqual(["hi"]);
  });

  test("the HTTP endpoint's unit takes a message, as the token's user", async () => {
    first.undoLater("systemctl stop rdma-chat-http");
    await first.run("systemctl start rdma-chat-http");
    const { token } = await call(first, "token.create", { sendOnly: true });
    await (await follow(first, "rdma-chat-http")).waitFor("Listening on http://127.0.0.1:2586");
    await first.run("socat -t 120 - TCP:127.0.0.1:2586,shut-none", {
      input: `POST /hooks HTTP/1.0\r\nAuthorization: Bearer ${token}\r\nContent-Length: 2\r\n\r\nhi`,
    });
    expect((await call(first, "history", { to: "#hooks" })).messages).toMatchObject([
      { from: "alice@node1", text: "hi" },
    ]);
  });

  test("a user runs a daemon of her own beside the service", async () => {
    await second.run(`install -d -o alice -m 700 /run/user/42001
      mkdir -p /run/systemd/system/user@.service.d
      printf '[Service]\\nPAMName=\\nEnvironment=XDG_RUNTIME_DIR=/run/user/%%i\\n' >/run/systemd/system/user@.service.d/lab.conf
      systemctl daemon-reload; systemctl start user@42001`);
    second.undoLater("systemctl stop user@42001; rm -rf ~alice/.config /var/tmp/rdma-chat-42001");
    const status = await second.run(
      `set -e; rdma-chat service install --user >&2
      echo 'listen = "${second.address}:${second.port + 1}"' >>~/.config/rdma-chat/config.toml
      systemctl --user enable --now rdma-chatd; rdma-chat status --json`,
      { user: "alice", env: { XDG_RUNTIME_DIR: "/run/user/42001" } },
    );
    expect(JSON.parse(status)).toMatchObject({
      security: "key",
      listening: expect.arrayContaining([
        { transport: "rdma", address: `${second.address}:${second.port + 1}` },
      ]),
    });

    // systemd must give the shell this command exactly, with its quotes, $, % and backslash.
    const command = `x=$(cat); printf '%s\\n' "$x" >>"$HOME/forwarded"`;
    const asAlice = { user: "alice", env: { XDG_RUNTIME_DIR: "/run/user/42001", COMMAND: command } };
    second.undoLater("rm -rf ~alice/.local ~alice/forwarded");
    await second.run(
      `set -e; rdma-chat forward --socket ${serviceSocket} --exec "$COMMAND" --install '#paged'
      systemctl --user daemon-reload; systemctl --user start rdma-chat-forward-exec`,
      asAlice,
    );
    await expect
      .poll(() => second.run("cat ~alice/.local/state/rdma-chat/*.json || true"))
      .toContain("cursor");
    await call(second, "send", { to: "#paged", text: "wake up" });
    await expect.poll(() => second.run("cat ~alice/forwarded || true")).toContain('"text":"wake up"');
  });

  // Debian 12 has systemd 252, so this takes away the settings and variables that systemd 239 does not have.
  test("with only what systemd 239 has, the service keeps its messages, reads its key and reloads it", async () => {
    const newer = "(Load|Set)Credential|PrivateIPC|Protect(Hostname|KernelLogs|Proc)|WatchdogSignal";
    const [key, copy] = ["/etc/rdma-chat/cluster.key", "/run/rdma-chat-key/cluster.key"];
    await first.run(`set -e; test ! -e /run/rdma-chat-key
      sed -E '/^(${newer})=/d; /^Type=/a UnsetEnvironment=RUNTIME_DIRECTORY STATE_DIRECTORY' \\
        /lib/systemd/system/rdma-chatd.service >/etc/systemd/system/rdma-chatd.service
      systemctl daemon-reload; systemctl restart rdma-chatd`);
    await linked();
    expect(await textsOf(first, "#ops")).toEqual(["hello"]);
    const environment = await first.run(`tr '\\0' '\\n' </proc/${await show(first, "MainPID")}/environ`);
    expect(environment).not.toMatch(/^(CREDENTIALS|RUNTIME|STATE)_DIRECTORY=/m);
    const { stderr } = await first.exec(`cat ${key} ${copy}`, { user: "alice" });
    expect(stderr.match(/Permission denied/g)).toHaveLength(2);

    const journal = await follow(first);
    await first.run(`set -e; cp -p ${key} ${key}.new; echo ${"A".repeat(44)} >>${key}.new; mv ${key}.new ${key}
      systemctl reload rdma-chatd; sed -i '$d' ${key}`);
    await journal.waitFor('"keys":2');
    await first.run(`set -e; systemctl stop rdma-chatd; test ! -e /run/rdma-chat-key
      rm /etc/systemd/system/rdma-chatd.service; systemctl daemon-reload; systemctl start rdma-chatd`);
  });

  test("an upgrade restarts the daemon, and keeps config and key", async () => {
    const pid = await show(second, "MainPID");
    await second.run(`dpkg --install ${deb}`);
    expect(await show(second, "MainPID")).not.toBeOneOf([pid, "0"]);
    await expect.poll(() => linkOf(second)).toMatchObject({ node: "node1", transport: "rdma" });
  });

  test("the history outlives a purge and a restore, and `service install` serves it from a copy in a closed home", async () => {
    first.undoLater("systemctl stop rdma-chatd; rm -rf /home/closed");
    await first.run(`set -e; mkdir -m 700 /home/closed; cp -al /usr/lib/rdma-chat /home/closed/copy
      dpkg --purge rdma-chat
      tar -C /var/lib/private -c rdma-chat >/home/closed/backup; rm -r /var/lib/private/rdma-chat
      tar -C /var/lib/private -xf /home/closed/backup
      test ! -e /usr/bin/rdma-chat -a ! -e /etc/rdma-chat -a ! -e ${serviceSocket}
      cd /home/closed/copy
      node/bin/node bin/rdma-chat.js service install
      systemctl daemon-reload; systemctl start rdma-chatd`);
    expect(await textsOf(first, "#ops")).toEqual(["hello"]);
  });
});
