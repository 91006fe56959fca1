import { limits } from "../limits.js";

/** Whether JSON text nests past the limit, found without building it. */
export function nestsTooDeep(json: string): boolean {
  if (countUpToLimit(json, "{") + countUpToLimit(json, "[") <= limits.jsonDepth) return false;
  let depth = 0;
  for (let at = 0; at < json.length; at++) {
    const code = json.charCodeAt(at);
    if (code === 0x22) at = endOfString(json, at);
    else if (code === 0x5d || code === 0x7d) depth--;
    else if ((code === 0x5b || code === 0x7b) && ++depth > limits.jsonDepth) return true;
  }
  return false;
}

/** Most texts have too few brackets to need a closer look. */
function countUpToLimit(json: string, bracket: string): number {
  let count = 0;
  for (
    let at = json.indexOf(bracket);
    at >= 0 && count <= limits.jsonDepth;
    at = json.indexOf(bracket, at + 1)
  )
    count++;
  return count;
}

function endOfString(json: string, start: number): number {
  for (let at = json.indexOf('"', start + 1); at >= 0; at = json.indexOf('"', at + 1)) {
    let slashes = 0;
    while (json.charCodeAt(at - 1 - slashes) === 0x5c) slashes++;
    if (slashes % 2 === 0) return at;
  }
  return json.length;
}
