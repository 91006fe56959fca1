import { reservePort } from "../../src/reserve-port.js";
import { cleanUp } from "./cleanup.js";

/** A port that stays this test's, also while nothing listens on it. */
export async function freePort(): Promise<number> {
  const { port, release } = await reservePort();
  cleanUp(release);
  return port;
}
