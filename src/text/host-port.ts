export interface Endpoint {
  /** A name or an address; an IPv6 one has no brackets. */
  host: string;
  port: number;
}

export function formatEndpoint({ host, port }: Endpoint): string {
  return host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
}
