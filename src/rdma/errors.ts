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
  /** The number is negative, as in Node's own errors. */
  errno?: number;
  /** The status of the CM event or of the work completion. */
  status?: number;
  /** What the other side sent with its refusal. */
  privateData?: Buffer;
}

/** The library's only error type. `code` is stable, and the message gives the cause and then the remedy. */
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
