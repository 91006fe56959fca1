export interface BridgeEvent {
  level: "info" | "warn";
  event: string;
  /** A sentence for people to read. It must never hold a message's text or a credential. */
  msg: string;
  room?: string;
  /** The message's sequence number in the stream. */
  sequence?: number;
}

export type BridgeLogger = (event: BridgeEvent) => void;
