import { describe } from "vitest";
import { lab, useProvider } from "../support/lab.js";
import { datagramTests, iwarpTests } from "./library/datagrams.js";
import { failureTests } from "./library/failures.js";
import { lifetimeTests } from "./library/lifetime.js";
import { memlockTests } from "./library/memlock.js";
import { useRemotes } from "./library/remote.js";
import { streamTests } from "./library/streams.js";
import { verbsTests } from "./library/verbs.js";

describe.each(lab.emulated ? (["rxe", "siw"] as const) : (["rxe"] as const))("on %s", (provider) => {
  useProvider(provider);
  const [a, b] = useRemotes(lab.guests.slice(0, 2));
  describe("streams", () => streamTests(a, b));
  describe("failures", () => failureTests(a, b));
  describe("plain connections", () => verbsTests(a, b, provider));
  describe("without connections", () => (provider === "siw" ? iwarpTests(a) : datagramTests(a, b)));
  describe("memlock", () => memlockTests(a, b));
  describe("lifetime", () => lifetimeTests(a, b, provider === "siw" ? 40 : 500));
});
