export interface BridgeEvent {
  level: "info" | "warn";
  event: string;
  /** For people. It never holds a message's text or a credential. */
  msg: string;
  room?: string;
  /** A message's place in the stream. */
  sequence?: number;
}

export type Log = (event: BridgeEvent) => void;
