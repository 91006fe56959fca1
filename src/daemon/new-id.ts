import { randomBytes } from "node:crypto";
import { idFromBytes, idLength } from "../protocol/ids.js";

export function newId(): string {
  return idFromBytes(randomBytes(idLength));
}
