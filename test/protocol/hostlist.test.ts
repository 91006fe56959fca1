import fc from "fast-check";
import { expect, test } from "vitest";
import { ChatError } from "../../src/errors.js";
import { limits } from "../../src/limits.js";
import { formatHostPort, parseHostPort } from "../../src/text/host-port.js";
import { expandHostlist, parseHostPorts } from "../../src/text/hostlist.js";

const seeded = { seed: 7471, numRuns: 300 };

test.each([
  ["gpu[01-03,20]-ib", ["gpu01-ib", "gpu02-ib", "gpu03-ib", "gpu20-ib"]],
  ["n[8-11]", ["n8", "n9", "n10", "n11"]],
  ["n[098-100]", ["n098", "n099", "n100"]],
  ["r[1-2]n[1-2]", ["r1n1", "r1n2", "r2n1", "r2n2"]],
  ["A, b  a,", ["a", "b"]],
  ["n[1, 3 - 4]", ["n1", "n3", "n4"]],
])("%s expands as in Slurm", (list, hosts) => {
  expect(expandHostlist(list)).toEqual(hosts);
});

test.each([
  ["10.0.0.[1-2]:9", ["10.0.0.1:9", "10.0.0.2:9"]],
  ["FD00:0::1", ["[fd00::1]:7471"]],
  ["[fe80::1%ib0]:9,Node1", ["[fe80::1%ib0]:9", "node1:7471"]],
  ["a:1 a:2 A:1", ["a:1", "a:2"]],
])("%s gives its addresses", (list, addresses) => {
  expect(parseHostPorts(list, 7471).map(formatHostPort)).toEqual(addresses);
});

test.each([
  ["gpu[01-", /\[ with no \]/],
  ["gpu[[1]]", /do not pair up/],
  ["gpu[9-1]", /backwards/],
  ["gpu[a-c]", /numbers and ranges/],
  ["gpu:0", /port from 1 to 65535/],
  ["gpu:65536", /port from 1 to 65535/],
  ["10.1", /not an IPv4 address/],
  ["10.0.0.010", /leading zeros/],
  ["gpu01\u2013ib", /U\+2013/],
  ["gpu01\u200b", /U\+200B/],
  ["tcp://gpu01", /not a host name|port/],
  [" , ", /names no host/],
  ["n[0-999999999999999]", /more than 16384 hosts/],
  ["n[0-999]x[0-999]y[0-999]", /more than 16384 hosts/],
])("%j is refused, with the cause", (list, cause) => {
  expect(() => parseHostPorts(list, 7471)).toThrow(cause);
});

test("the largest hostlist is taken, and one more host is not", () => {
  expect(expandHostlist(`n[1-${limits.nodes}]`)).toHaveLength(limits.nodes);
  expect(() => expandHostlist(`n[1-${limits.nodes}],login`)).toThrow(/more than/);
});

test("any set of numbered hosts, folded into ranges, expands to itself", () => {
  const numbers = fc.uniqueArray(fc.nat(120), { minLength: 1, maxLength: 80 });
  const property = fc.property(numbers, fc.integer({ min: 1, max: 4 }), (unsorted, width) => {
    const sorted = unsorted.toSorted((a, b) => a - b);
    const padded = (number) => String(number).padStart(width, "0");
    const starts = sorted.filter((number) => !sorted.includes(number - 1));
    const ends = sorted.filter((number) => !sorted.includes(number + 1));
    const ranges = starts.map((start, at) =>
      start === ends[at] ? padded(start) : `${padded(start)}-${padded(ends[at])}`,
    );
    expect(expandHostlist(`gpu[${ranges}]-ib`)).toEqual(sorted.map((number) => `gpu${padded(number)}-ib`));
  });
  fc.assert(property, seeded);
});

test("an endpoint, written out, reads back the same", () => {
  const host = fc.oneof(fc.ipV4(), fc.ipV6(), fc.domain());
  const property = fc.property(host, fc.integer({ min: 1, max: 65_535 }), (host, port) => {
    const endpoint = parseHostPort(formatHostPort({ host, port }), 1);
    expect(endpoint.port).toBe(port);
    expect(parseHostPorts(formatHostPort(endpoint), 1)).toEqual([endpoint]);
    expect(parseHostPorts(host, port)).toEqual([endpoint]);
  });
  fc.assert(property, seeded);
});

test("any text gives plain hosts or a refusal", () => {
  const text = fc.string({ unit: fc.constantFrom(..."[[]],-:. %0129an\n\x1bé"), maxLength: 14 });
  const property = fc.property(text, (list) => {
    let endpoints;
    try {
      endpoints = parseHostPorts(list, 7471);
    } catch (error) {
      expect(error).toBeInstanceOf(ChatError);
      expect(error.message).not.toMatch(/\p{Cc}/u);
      return;
    }
    expect(endpoints).not.toEqual([]);
    for (const { host } of endpoints) expect(host).toMatch(/^[\w:][\w.:%-]*$/);
  });
  fc.assert(property, { ...seeded, numRuns: 3000 });
});
