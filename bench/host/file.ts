// A large file from one node to another, against copying, syncing and hashing it once.
import { interleave, scaled } from "../rounds.js";
import { timeScript } from "../setup/time-script.js";
import type { Row } from "../table.js";
import type { HostFixtures } from "./fixtures.js";
import { Pair } from "./pair.js";

const sendAndGet = `
  id=$(bin/rdma-chat.js --socket "$2" send files --file "$1/source" --json | cut -d'"' -f4)
  bin/rdma-chat.js --socket "$3" get "$id" --output "$1/copy"`;
const copyAndHash = 'cp "$1/source" "$1/copy"; sync "$1/copy"; openssl dgst -sha256 "$1/copy"';
const checkAndClear = 'cmp "$1/source" "$1/copy"; rm "$1/copy"; sync';

export async function* fileRows({ machine, plan }: HostFixtures): AsyncIterable<Row> {
  const mebibytes = scaled(plan, 512);
  const folder = machine.newFolder();
  await timeScript('mkdir "$1"; head -c "$2M" /dev/urandom >"$1/source"; sync', folder, String(mebibytes));
  const run = async (script: string, ...sockets: string[]) => {
    const { seconds } = await timeScript(script, folder, ...sockets);
    await timeScript(checkAndClear, folder);
    return seconds;
  };
  const times = await interleave(plan.rounds, {
    // Each round needs a new pair, because a node that has a file does not fetch it again.
    async ours() {
      const pair = await Pair.start(machine);
      const seconds = await run(sendAndGet, pair.from.socket, pair.to.socket);
      await pair.stop();
      await timeScript(
        'rm -r "$(dirname "$1")/files" "$(dirname "$2")/files"; sync',
        pair.from.socket,
        pair.to.socket,
      );
      return seconds;
    },
    local: () => run(copyAndHash),
  });
  await timeScript('rm -r "$1"', folder);
  yield {
    what: `a file of ${mebibytes} MiB, from \`send --file\` to the end of \`get\``,
    unit: "s",
    ours: times.ours,
    against: { name: "`cp`, `sync` and `openssl dgst -sha256`", values: times.local },
    target: { atMost: 4 },
  };
}
