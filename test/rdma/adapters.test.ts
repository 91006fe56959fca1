// What the library decides about adapters that the lab cannot emulate. The inputs are what their drivers' source gives.
import { describe, expect, test } from "vitest";
import { choosePortOf } from "../../src/rdma/devices.js";
import { bindError, eventError, joinError, toRdmaError } from "../../src/rdma/error-messages.js";
import { pathTo } from "../../src/rdma/manual.js";

const errnos = {
  EPERM: 1,
  ENODEV: 19,
  ENOSYS: 38,
  EOPNOTSUPP: 95,
  EADDRNOTAVAIL: 99,
  ECONNRESET: 104,
  ETIMEDOUT: 110,
  ECONNREFUSED: 111,
  ENOTSUPP: 524,
};
const errorOf = (type, status, errno = 0) =>
  eventError({ type, status, errno, privateData: Buffer.alloc(0) }, "node2");
const thrown = (syscall, errno) => Object.assign(new Error("failed"), { syscall, errno: -errno });

test.each([
  [
    "nobody listens on cxgb4 or irdma",
    "REJECTED",
    -errnos.ECONNRESET,
    0,
    "ECONNREFUSED",
    /Nobody is listening/,
  ],
  ["an iWARP program refuses", "REJECTED", -errnos.ECONNREFUSED, 0, "EREJECTED", /refused/],
  ["the device cannot be opened", "ADDR_ERROR", -1, -errnos.ENODEV, "EACCES", /cannot open.*container/],
  ["the interface has no device", "ADDR_ERROR", -errnos.ENODEV, 0, "ENOTRDMA", /has no RDMA device/],
  ["errno is stale", "ADDR_ERROR", -errnos.ETIMEDOUT, -errnos.ENODEV, "EHOSTUNREACH", /cable/],
  ["librdmacm fails to connect", "CONNECT_ERROR", -1, -errnos.ETIMEDOUT, "ETIMEDOUT", /did not answer/],
  ["the kernel itself says EPERM", "CONNECT_ERROR", -1, 0, "ECONNRESET", /EPERM/],
  ["the address goes", "GID_REMOVED", 0, 0, "EADDRNOTAVAIL", /was removed from its interface/],
  ["the address comes back too soon", "GID_MOVED", 0, 0, "EADDRNOTAVAIL", /another GID index/],
])("a CM event is explained when %s", (_, type, status, errno, code, words) => {
  expect(errorOf(type, status, errno)).toMatchObject({ code, message: expect.stringMatching(words) });
});

test.each([
  ["on soft-iWARP", { softIwarp: 1, privateData: Buffer.alloc(0) }],
  ["with private data", { softIwarp: 0, privateData: Buffer.from("full") }],
])("a rejection with ECONNRESET comes from the program %s", (_, rest) => {
  const event = { type: "REJECTED", status: -errnos.ECONNRESET, errno: 0, ...rest };
  expect(eventError(event, "node2").code).toBe("EREJECTED");
});

test("EADDRNOTAVAIL means a taken port only if the address can be bound", () => {
  const failure = thrown("rdma_bind_addr", errnos.EADDRNOTAVAIL);
  const codes = [true, false].map((usable) => bindError(failure, "192.0.2.1", 7471, () => usable).code);
  expect(codes).toEqual(["EADDRINUSE", "EADDRNOTAVAIL"]);
});

describe("joining a group", () => {
  test.each(["EOPNOTSUPP", "ENOSYS"])("names a driver that has no multicast (%s)", (name) => {
    expect(joinError(errorOf("MULTICAST_ERROR", -1, -errnos[name]), "239.1.1.1", "bnxt_re0")).toMatchObject({
      code: "ENOTSUP",
      message: "The driver of bnxt_re0 has no multicast.",
    });
  });

  test("says that RoCE v2 needs IPv4", () => {
    const refusal = toRdmaError(thrown("rdma_join_multicast", errnos.ENOTSUPP));
    expect(joinError(refusal, "ff15::1", "mlx5_0")).toMatchObject({
      code: "ENOTSUP",
      message: expect.stringContaining("IPv4"),
    });
  });

  test("leaves a failure that may pass as it is", () => {
    expect(joinError(errorOf("MULTICAST_ERROR", -errnos.ETIMEDOUT), "239.1.1.1", "mlx5_0").code).toBe(
      "ETIMEDOUT",
    );
  });
});

describe("on InfiniBand", () => {
  const gids = [{ index: 0, gid: "fe80::2:c903:a:b", type: "IB" }];
  const choose = (grhRequired, choice = {}) =>
    choosePortOf(
      [
        {
          name: "mlx5_0",
          ports: [{ port: 1, state: "active", linkLayer: "InfiniBand", gids, grhRequired, pkeyCount: 128 }],
        },
      ],
      choice,
    );

  test("only a port that requires a global route header gets a GID", () => {
    expect([choose(false).gid, choose(true).gid]).toEqual([undefined, gids[0]]);
  });

  test("such a port asks for the other side's GID", () => {
    const remote = { lid: 7, gid: null, qpn: 1 };
    expect(pathTo(choose(false), remote, {})).toEqual([1, 7, null, 0, 0, 0]);
    expect(() => pathTo(choose(true), remote, {})).toThrow(/mlx5_0 needs the other side's GID/);
    expect(pathTo(choose(true), { ...remote, gid: "fe80::9" }, {})).toEqual([1, 7, "fe80::9", 0, 0, 0]);
  });

  test("any partition in the port's table can be chosen", () => {
    expect([{}, { pkeyIndex: 127 }].map((choice) => choose(false, choice).pkeyIndex)).toEqual([0, 127]);
    expect(() => choose(false, { pkeyIndex: 128 })).toThrow(/pkeyIndex.*127/);
  });
});
