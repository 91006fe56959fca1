import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { tempDir } from "../support/cleanup.js";
import { fileWith, load, savedAs } from "./files.js";

const keys = [Buffer.alloc(32, 0xfb), Buffer.alloc(32, 2)];
const [first, second] = keys.map((key) => key.toString("base64"));
const securityOf = async (...args) => (await load(...args)).settings.security;
const withKeys = (text, mode) => securityOf(["--key-file", fileWith(text, { name: "key", mode })]);

afterEach(() => vi.unstubAllEnvs());

test.each([["nothing odd", (text) => text], ...savedAs])(
  "a key file with %s gives the same keys",
  async (_, save) => {
    expect(await withKeys(save(`${first}\n${second} # until June\n`))).toEqual({ mode: "key", keys });
  },
);

test.each([0o644, 0o604, 0o602])("a key file open to every user is refused (mode %i)", async (mode) => {
  await expect(withKeys(first, mode)).rejects.toThrow(/Every user can .* chmod 600 .*key$/);
});

test("a group may be given the key", async () => {
  expect((await withKeys(first, 0o640)).mode).toBe("key");
});

test.each([
  [`"${first}"`, /key:1: This is not a base64 key/],
  [`${first}${second}`, /not a base64 key/],
  [`${first.slice(0, 20)} ${first.slice(20)}`, /not a base64 key/],
  [`${first}\nhunter22`, /key:2: This key has 6 bytes/],
  ["A".repeat(400), /has 300 bytes/],
  ["\n# nothing\n", /holds no key/],
  [`${first}\n`.repeat(17), /more than 16 keys/],
])("bad key file %# is refused, and not shown", async (text, cause) => {
  const { message, exitStatus } = await withKeys(text).catch((error) => error);
  expect([exitStatus, message]).toEqual([2, expect.stringMatching(cause)]);
  expect(message).not.toMatch(/\+\/v7|hunter22/);
});

test("a key file that was named must exist", async () => {
  await expect(load(["--key-file", join(tempDir(), "none")])).rejects.toThrow(/Cannot read the key file/);
});

test("the default key is used if it is there, unless --insecure is given", async () => {
  const dir = tempDir();
  fileWith(first, { dir, name: "cluster.key" });
  expect(await securityOf([], dir)).toEqual({ mode: "key", keys: [keys[0]] });
  expect(await securityOf(["--insecure"], dir)).toEqual({ mode: "insecure" });
});

test.each(["RDMA_CHAT_CREDENTIALS_DIRECTORY", "CREDENTIALS_DIRECTORY"])(
  "a credential in %s comes before the default key, whatever its mode; an empty one is no key",
  async (variable) => {
    const [dir, configDir] = [tempDir(), tempDir()];
    vi.stubEnv(variable, dir);
    fileWith(first, { dir: configDir, name: "cluster.key" });
    fileWith(second, { dir, name: "cluster.key", mode: 0o644 });
    expect(await securityOf([], configDir)).toEqual({ mode: "key", keys: [keys[1]] });
    fileWith("\n", { dir, name: "cluster.key" });
    expect(await securityOf([])).toEqual({ mode: "local" });
  },
);
