import { randomBytes } from "node:crypto";
import { idFromBytes, idLength } from "../../protocol/model/ids.js";

export function newId(): string {
  return idFromBytes(randomBytes(idLength));
}
