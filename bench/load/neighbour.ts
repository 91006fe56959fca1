// The noisy user's process: `neighbour.js LOAD SOCKET MESSAGES`. It prints "ready", and then runs the load until
// its input ends.
import { messageOf } from "../../src/errors.js";
import { fullPlan, scaled } from "../rounds.js";
import { type LoadName, loads } from "./loads.js";
import { connectAs, uidOf } from "./users.js";

const [name, socket = "", messages] = process.argv.slice(2);
const other = await connectAs(2, socket);
process.setuid?.(uidOf(1));
const scale = (full: number) => scaled({ ...fullPlan, messages: Number(messages) }, full);
const pass = await loads[name as LoadName].prepare({ socket, other, scale });
console.log("ready");
process.stdin.resume();
try {
  do await pass();
  while (!process.stdin.readableEnded);
} catch (error) {
  console.error(messageOf(error));
  process.exit(1);
}
process.exit(0);
