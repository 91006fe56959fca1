/** Why RDMA cannot be used on this machine at all. */
export type UnavailableCode = "ENODEV" | "ENODEVFILE" | "EACCES" | "ENOTBUILT" | "ENOLIBRARY" | "ENOPROVIDER";

/** The codes that the library chooses. A system call that fails in another way gives its errno's name. */
export type RdmaErrorCode =
  | UnavailableCode
  | "ABORT_ERR"
  | "EADDRINUSE"
  | "EADDRNOTAVAIL"
  | "ECLOSED"
  | "ECONNREFUSED"
  | "ECONNRESET"
  | "EDEVICEREMOVED"
  | "EHOSTUNREACH"
  | "EINVAL"
  | "EIO"
  | "ELOOPBACK"
  | "EMEMLOCK"
  | "EMSGSIZE"
  | "ENOBUFS"
  | "ENOTFOUND"
  | "ENOTRDMA"
  | "ENOTSUP"
  | "EPIPE"
  | "EPROTO"
  | "EREJECTED"
  | "EREMOTEACCESS"
  | "ERNR"
  | "ETIMEDOUT";

export interface RdmaErrorDetails {
  cause?: unknown;
  /** The librdmacm or libibverbs call that failed. */
  syscall?: string;
  /** Negative, as in Node's own errors. */
  errno?: number;
  /** The status of the CM event or of the work completion. */
  status?: number;
  /** What the other side sent with its refusal. */
  privateData?: Buffer;
}

/** Every failure of the library: `code` is stable, and the message says the cause and the remedy. */
export class RdmaError extends Error {
  override readonly name = "RdmaError";
  readonly code: RdmaErrorCode | (string & {});
  declare readonly syscall?: string;
  declare readonly errno?: number;
  declare readonly status?: number;
  declare readonly privateData?: Buffer;

  constructor(code: RdmaErrorCode | (string & {}), message: string, details: RdmaErrorDetails = {}) {
    const { cause, ...fields } = details;
    super(message, cause === undefined ? undefined : { cause });
    this.code = code;
    Object.assign(this, fields);
  }
}
