import {
  type AcceptOptions,
  type Connection,
  type ConnectionRequest,
  createListener,
} from "../../rdma/index.js";
import { parseGreeting } from "../../rdma/wire.js";

export interface AcceptOneOptions extends AcceptOptions {
  port: number;
  localAddress?: string;
  tos?: number;
  signal?: AbortSignal;
  onListening(): void;
}

/** Listens until one plain rdma_cm program has connected. A daemon that dials this port is turned away. */
export async function acceptOne(options: AcceptOneOptions): Promise<Connection> {
  const { port, localAddress, tos, signal, onListening } = options;
  const listener = createListener(undefined, { tos });
  const chosen = new Promise<ConnectionRequest>((resolve, reject) => {
    signal?.addEventListener("abort", () => reject(signal.reason));
    listener.on("error", reject).on("request", (request: ConnectionRequest) => {
      if (parseGreeting(request.privateData).kind !== "foreign") request.reject();
      else resolve(request);
    });
  });
  try {
    listener.listen(port, localAddress, onListening);
    return await (await chosen).accept(options);
  } finally {
    listener.close();
  }
}
