// Crosses every API method with every kind of caller. A new method needs a row here.
import { expect, test } from "vitest";
import { dial } from "../../src/client/dial.js";
import { type Method, methods } from "../../src/protocol/api/methods.js";
import { Cluster, canSwitchUser, until } from "../support/cluster.js";
import { remote, type Speaker, speakOn } from "./support.js";

/** The owner and the member have the same primary group. The admin group is the administrator's primary group. */
const logins = {
  owner: "nobody",
  member: "sync",
  other: "bin",
  admin: "sys",
  blocked: "games",
  root: "root",
};
const group = "@%nogroup";

/**
 * The owner's are `token`, `scoped` (to #ops), `sendOnly` and `revoked`. `suspended` is the blocked user's.
 * `rootToken` comes through `authenticate` from root's own connection, and the others come as remote clients.
 */
const tokens = ["token", "scoped", "sendOnly", "rootToken", "revoked", "suspended"] as const;
type Caller = keyof typeof logins | (typeof tokens)[number];
const locals = Object.keys(logins) as Caller[];
const callers = [...locals, ...tokens];

const but = (some: Caller[], ...left: Caller[]) => some.filter((caller) => !left.includes(caller));
const readers: Caller[] = [...locals, "token", "scoped", "rootToken"];
const senders: Caller[] = [...but(readers, "blocked"), "sendOnly"];
const owners: Caller[] = ["owner", "token"];
const members: Caller[] = [...owners, "member"];
const admins: Caller[] = ["admin", "root"];

/** The callers that get each outcome. Everybody else must get `forbidden`. */
type Outcomes = Record<string, Caller[]>;
const only = (ok: Caller[]): Outcomes => ({ ok });
/** To the other readers, the message does not exist. */
const seenBy = (ok: Caller[], all = readers): Outcomes => ({ ok, not_found: but(all, ...ok) });

interface Scene {
  /** The caller's own connection. */
  call: Speaker["call"];
  /** Sends a message with a file as the owner, and returns its id. */
  sent(to: string): Promise<string>;
  /** Schedules a direct message as the owner, and returns its id. */
  scheduled(): Promise<string>;
  ownersToken(): Promise<{ id: string; token: string }>;
}
type Case = [about: string, params: (scene: Scene) => object | Promise<object>, outcomes: Outcomes];

const direct = "@lp";
const plain = (outcomes: Outcomes, params = {}): Case[] => [["", () => params, outcomes]];
const idIn =
  (to: string, more = {}) =>
  async ({ sent }: Scene) => ({ id: await sent(to), ...more });
const readById = (more = {}, all = readers): Case[] => [
  ["a room", idIn("#ops", more), seenBy(readers, all)],
  ["a direct message", idIn(direct, more), seenBy(owners, all)],
  ["a group", idIn(group, more), seenBy(members, all)],
];
const byTarget = (who: Caller[], inGroup: Caller[], more = {}): Case[] => [
  ["a room", () => ({ to: "#ops", ...more }), only(who)],
  ["a person", () => ({ to: direct, ...more }), only(but(who, "scoped"))],
  ["a group", () => ({ to: group, ...more }), only(inGroup)],
];
/** Anyone may name a group in order to read it. The test checks that only its members find anything there. */
const unscoped = but(readers, "scoped");
/** If the caller may not open one, the call is tried with a made-up value, which must be refused just the same. */
const ownUpload = ({ call }: Scene) => call("upload.open", {}).catch(() => ({ upload: "none" }));

const table: Record<Method, Case[]> = {
  status: plain(only(readers)),
  who: plain(only(readers)),
  peers: plain(only(readers)),
  nodes: plain(only(readers)),
  counters: plain(only(readers)),
  watch: plain(only(readers)),
  rooms: plain(only(readers)),
  ping: plain(only(readers), { node: "node2" }),

  send: [
    ...byTarget(senders, [...members, "sendOnly"], { text: "hello" }),
    [
      "a reply to a direct message",
      async ({ sent }) => ({ to: direct, text: "answered", replyTo: await sent(direct) }),
      seenBy(owners, but(senders, "scoped")),
    ],
    [
      "an edit in a room",
      async ({ sent }) => ({ to: "#ops", text: "edited", replace: await sent("#ops") }),
      { ok: [...owners, "scoped"], not_found: ["sendOnly"] },
    ],
    [
      "an edit of a direct message",
      async ({ sent }) => ({ to: direct, text: "edited", replace: await sent(direct) }),
      seenBy(owners, but(senders, "scoped")),
    ],
  ],
  resolve: byTarget([...readers, "sendOnly"], [...members, "sendOnly"]),
  delete: [
    ["a room", idIn("#ops"), only([...owners, "scoped"])],
    ["a direct message", idIn(direct), seenBy(owners)],
    ["a group", idIn(group), seenBy(owners, but(readers, "member"))],
  ],
  wait: readById({}, [...readers, "sendOnly"]),
  delivery: [["", async ({ sent }) => ({ ids: [await sent(direct)] }), only(readers)]],

  message: readById(),
  history: [
    ...plain(only(readers), { limit: 1000 }),
    ...plain(only(readers), { search: "secret" }),
    ...byTarget(readers, unscoped),
  ],
  subscribe: [
    ...plain(only(readers), { oldest: true }),
    ["named targets", () => ({ to: [group, direct, "#ops"], oldest: true }), only(unscoped)],
  ],
  unsubscribe: [
    [
      "",
      async ({ call }) => ({
        subscription: (await call("subscribe", {}).catch(() => null))?.subscription ?? 0,
      }),
      only(readers),
    ],
  ],
  mark: byTarget(readers, unscoped, { muted: false }),
  react: [
    ["a room", idIn("#ops", { emoji: "eyes" }), only(but(readers, "blocked"))],
    ["a direct message", idIn(direct, { emoji: "eyes" }), seenBy(owners, but(readers, "blocked"))],
    ["a group", idIn(group, { emoji: "eyes" }), seenBy(members, but(readers, "blocked"))],
  ],
  topic: [
    ["a room's, set", () => ({ to: "#ops", text: "room secret" }), only(but(readers, "blocked"))],
    ["a group's, set", () => ({ to: group, text: "group secret" }), only(members)],
    ["a room's", () => ({ to: "#ops" }), only(readers)],
    ["a group's", () => ({ to: group }), only(members)],
  ],
  highlight: [...plain(only(readers)), ["a change", () => ({ add: ["secret"] }), only(unscoped)]],
  ignore: [...plain(only(readers)), ["a change", () => ({ add: ["lp"] }), only(unscoped)]],
  // Every reader has the highlight word "secret" by now.
  mentions: plain(only(readers)),
  "mentions.read": [["", async ({ sent }) => ({ ids: [await sent(direct)] }), seenBy(owners)]],

  unread: [["", async ({ sent }) => ({ ids: [await sent(direct)] }), only(readers)]],

  heartbeat: byTarget(senders, [...members, "sendOnly"], { name: "job", withinMs: 3_600_000 }),
  heartbeats: plain(only(readers)),
  "heartbeat.done": byTarget([...readers, "sendOnly"], [...unscoped, "sendOnly"], { name: "job" }),
  schedule: byTarget(senders, [...members, "sendOnly"], { text: "later", inMs: 3_600_000 }),
  scheduled: plain(only(readers)),
  "scheduled.cancel": [
    ["a direct message", async ({ scheduled }) => ({ id: await scheduled() }), seenBy(owners)],
  ],

  "upload.open": plain(only(senders)),
  "upload.write": [
    [
      "",
      async (scene) => ({ ...(await ownUpload(scene)), data: "" }),
      { ok: senders, not_found: ["blocked"] },
    ],
  ],
  "upload.abort": [["", ownUpload, { ok: senders, not_found: ["blocked"] }]],
  "file.fetch": readById(),
  "file.read": readById({ offset: 0 }),
  import: plain(only(["root"]), { to: "#far", from: "ann", via: "east", key: "key", text: "hello" }),

  "token.create": plain(only(but(locals, "blocked"))),
  "token.list": [
    ...plain(only(locals)),
    ["the owner's", () => ({ user: logins.owner }), only(["owner", ...admins])],
  ],
  "token.revoke": [
    [
      "the owner's",
      async (scene) => ({ id: (await scene.ownersToken()).id }),
      seenBy(["owner", ...admins], locals),
    ],
  ],
  authenticate: [["", async (scene) => ({ token: (await scene.ownersToken()).token }), only(locals)]],

  "fabric.ports": plain({ unknown_node: readers }, { nodes: ["retired"] }),
  "fabric.counters": plain({ unknown_node: readers }, { nodes: ["retired"] }),
  "fabric.sweep": [
    ["the cluster", () => ({ nodes: ["retired"] }), { unknown_node: admins }],
    ["from one node", () => ({ nodes: ["retired"], local: true }), { unknown_node: locals }],
  ],
  "fabric.result": plain({ not_found: locals }),
  "fabric.stop": plain({ not_found: locals }),

  "admin.delete": [["", async ({ sent }) => ({ ids: [await sent(direct)] }), only(admins)]],
  "admin.deleteFrom": plain(only(admins), { from: logins.owner, dryRun: true }),
  "admin.usage": plain(only(admins)),
  "admin.forget": plain({ unknown_node: admins }, { nodes: ["retired"] }),
  "admin.block": plain(only(admins), { user: "lp" }),
  "admin.unblock": plain(only(admins), { user: "lp" }),
  "admin.blocks": plain(only(admins)),
  "admin.log": plain(only(admins)),
  "backup.read": plain({ not_found: ["root"] }),
  epoch: plain(only(locals)),
  "backup.open": plain(only(["root"])),
};

test("the table has every method", () => {
  expect(Object.keys(table).sort()).toEqual(Object.keys(methods).sort());
});

test.runIf(canSwitchUser || process.env.CI)(
  "each caller gets from each method what the table says",
  async () => {
    const cluster = new Cluster();
    const node = await cluster.add({ args: ["--remote-clients", "--admin-group", logins.admin] });
    await cluster.add({ peers: [node] });
    await cluster.waitForLinks();
    const sockets = {};
    for (const [caller, user] of Object.entries(logins)) sockets[caller] = await node.socketAs(user);
    const connectAs = async (caller: Caller) => speakOn((await dial([sockets[caller]])).socket);
    const owner = await node.connect({ user: logins.owner });
    const ownersToken = (params = {}) => owner.call("token.create", params);
    const made = {
      token: await ownersToken(),
      scoped: await ownersToken({ to: ["#ops"] }),
      sendOnly: await ownersToken({ sendOnly: true }),
      rootToken: await node.call("token.create", {}),
      suspended: await (await connectAs("blocked")).call("token.create", {}),
    };
    await node.call("admin.block", { user: logins.blocked });

    async function open(caller: Caller): Promise<Speaker> {
      if (locals.includes(caller)) return connectAs(caller);
      if (caller === "rootToken") {
        const speaker = await connectAs("root");
        await speaker.call("authenticate", { token: made.rootToken.token });
        return speaker;
      }
      // These two lose their token while they are connected.
      if (caller === "suspended") await node.call("admin.unblock", { user: logins.blocked });
      const { id, token } = made[caller] ?? (await ownersToken());
      const speaker = await remote(node, token);
      if (caller === "suspended") await node.call("admin.block", { user: logins.blocked });
      if (caller === "revoked") await owner.call("token.revoke", { id });
      return speaker;
    }

    const secrets = { [direct]: "direct secret", [group]: "group secret", "#ops": "room secret" };
    const mayKnow = { [direct]: owners, [group]: members, "#ops": readers };
    const sendAsOwner = async (to: string) => {
      const file = { upload: await owner.upload([Buffer.from("bytes")]), name: "file" };
      return (await owner.send(to, secrets[to], { file })).id;
    };
    const scheduled = async () =>
      (await owner.call("schedule", { to: direct, text: secrets[direct], inMs: 3_600_000 })).id;
    const unchanged = {};
    for (const to of Object.keys(secrets)) unchanged[to] = await sendAsOwner(to);

    const leaks = [];
    const heard = new Set();
    for (const [method, cases] of Object.entries(table)) {
      const sent = async (to: string) =>
        /^(send|(admin\.)?delete)$/.test(method) ? sendAsOwner(to) : unchanged[to];
      for (const [about, paramsIn, outcomes] of cases) {
        const [expected, actual] = [{}, {}];
        for (const caller of callers) {
          expected[caller] =
            Object.keys(outcomes).find((name) => outcomes[name].includes(caller)) ?? "forbidden";
          const { call, socket, notifications } = await open(caller);
          const [outcome, answer] = await call(
            method,
            await paramsIn({ call, sent, scheduled, ownersToken }),
          ).then(
            (result) => ["ok", result],
            ({ code, message, data }) => [code, { message, data }],
          );
          if (method === "subscribe" && outcome === "ok") {
            const last = await owner.send("#ops", "the last one");
            await until(() => notifications.some(({ params }) => params.id === last.id));
          }
          socket.destroy();
          actual[caller] = outcome;
          for (const [to, secret] of Object.entries(secrets)) {
            if (!JSON.stringify([answer, notifications]).includes(secret)) continue;
            if (mayKnow[to].includes(caller)) heard.add(secret);
            else leaks.push(`${method} shows ${caller} the ${secret}`);
          }
        }
        expect.soft(actual, `${method} ${about}`).toEqual(expected);
      }
    }
    expect(leaks).toEqual([]);
    expect(heard).toEqual(new Set(Object.values(secrets)));
  },
  300_000,
);
