import { invalidValue } from "./display.js";

export interface HostPort {
  /** A name or an address. An IPv6 address has no brackets here. */
  host: string;
  port: number;
}

/** The longest name that DNS allows. */
export const maxHostLength = 253;
const namePattern = /^[a-z0-9_][a-z0-9_.-]*$/i;
const octet = "(?:25[0-5]|2[0-4]\\d|1\\d\\d|[1-9]?\\d)";
const ipv4Pattern = new RegExp(`^${octet}(?:\\.${octet}){3}$`);

export function formatHostPort({ host, port }: HostPort): string {
  return host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
}

export function uniqueHostPorts(addresses: HostPort[]): HostPort[] {
  return [...new Map(addresses.map((address) => [`${address.port} ${address.host}`, address])).values()];
}

/** Returns the shortest spelling of an IPv6 address, with its zone, or null if the text is not one. */
function canonicalIpv6(text: string): string | null {
  const [, address, zone = ""] = /^([0-9a-f:.]{2,45})(%[\w.-]{1,15})?$/i.exec(text) ?? [];
  const url = `http://[${address}]`;
  return address && URL.canParse(url) ? new URL(url).hostname.slice(1, -1) + zone : null;
}

/** Returns the host unchanged, or throws if it has characters that no host name has. */
export function checkHost(host: string): string {
  // A pasted dash or zero-width space looks right on screen, so the message gives its code point.
  const codePoint = /[^ -~]/u.exec(host)?.[0].codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0");
  if (codePoint) throw invalidValue(host, `is not a host name: it has the character U+${codePoint}`);
  if (!namePattern.test(host) || host.includes(".."))
    throw invalidValue(host, "is not a host name or an address");
  return host;
}

function parsePort(digits: string, address: string): number {
  const port = /^\d{1,5}$/.test(digits) ? Number(digits) : 0;
  if (port < 1 || port > 65_535) throw invalidValue(address, "needs a port from 1 to 65535 after its colon");
  return port;
}

/** Reads one `HOST[:PORT]`. The host may be empty. It keeps its letter case, because it may name an interface. */
export function parseHostPort(text: string, defaultPort: number): HostPort {
  const bareIpv6 = canonicalIpv6(text);
  if (bareIpv6) return { host: bareIpv6, port: defaultPort };
  const [, bracketed, plain, port] = /^(?:\[([^\]]*)\]|([^:]*))(?::([^:]*))?$/.exec(text) ?? [];
  const host = plain ?? canonicalIpv6(bracketed ?? "");
  if (host === null) throw invalidValue(text, "is not an address: write HOST, HOST:PORT or [IPV6]:PORT");
  if (plain) {
    if (checkHost(plain).length > maxHostLength)
      throw invalidValue(text, `is longer than ${maxHostLength} characters`);
    // The resolver would read 10.1 as 10.0.0.1, and 010 as eight.
    if (/^[\d.]+$/.test(plain) && !ipv4Pattern.test(plain)) {
      throw invalidValue(
        plain,
        "is not an IPv4 address: write four numbers from 0 to 255, with no leading zeros",
      );
    }
  }
  return { host, port: port === undefined ? defaultPort : parsePort(port, text) };
}
