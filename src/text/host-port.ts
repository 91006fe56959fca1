export interface HostPort {
  /** A name or an address; an IPv6 one has no brackets. */
  host: string;
  port: number;
}

export function formatHostPort({ host, port }: HostPort): string {
  return host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
}
