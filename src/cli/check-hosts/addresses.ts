// Chooses the path to check, from the ports that `doctor` found on both hosts.
import { BlockList, isIP, isIPv6 } from "node:net";
import { quoted } from "../../text/display.js";
import type { Finding } from "./tasks.js";

export interface HostPorts {
  name: string;
  findings: Finding[];
  /** The address, interface or device that the user chose for this host. */
  wanted: string | undefined;
}

interface Candidate {
  address: string;
  prefix: number | undefined;
}

function candidatesOf({ name, findings, wanted }: HostPorts): Candidate[] {
  const all = findings.flatMap(({ port }) =>
    (port?.state === "active" ? port.interfaces : []).flatMap((netdev) =>
      netdev.addresses.map((cidr) => {
        const [address = "", prefix] = cidr.split("/");
        return {
          address,
          prefix: prefix ? Number(prefix) : undefined,
          names: [address, netdev.name, port?.device],
        };
      }),
    ),
  );
  const chosen = all.filter(({ address, names }) => isIP(address) && (!wanted || names.includes(wanted)));
  if (chosen.length > 0) return chosen;
  // An address that `doctor` did not find is still tried, because `doctor` may be what is wrong.
  if (wanted && isIP(wanted)) return [{ address: wanted, prefix: undefined }];
  const which = wanted ? ` on ${quoted(wanted)}` : "";
  throw new Error(`${name} has no active RDMA port with an IP address${which}.`);
}

function inOneSubnet({ address, prefix }: Candidate, other: Candidate): boolean {
  if (prefix === undefined) return false;
  const family = isIPv6(address) ? "ipv6" : "ipv4";
  const subnet = new BlockList();
  subnet.addSubnet(address, prefix, family);
  return subnet.check(other.address, family);
}

/** Prefers two addresses in one subnet, then addresses that are not self-assigned, and then IPv4. */
export function chooseAddresses(first: HostPorts, second: HostPorts): [string, string] {
  const [ours, theirs] = [candidatesOf(first), candidatesOf(second)];
  const pairs = ours.flatMap((one) =>
    theirs
      .filter(({ address }) => isIP(address) === isIP(one.address))
      .map((other) => ({
        addresses: [one.address, other.address] as [string, string],
        rank:
          (inOneSubnet(one, other) ? 0 : 4) +
          (one.address.startsWith("169.254.") ? 2 : 0) +
          (isIPv6(one.address) ? 1 : 0),
      })),
  );
  const [best] = pairs.sort((a, b) => a.rank - b.rank);
  if (best) return best.addresses;
  throw new Error(`One of ${first.name} and ${second.name} has only IPv4 for RDMA, and the other only IPv6.`);
}
