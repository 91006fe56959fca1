import { clearLine, createInterface, cursorTo } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { acceptFirstClient } from "../../fabric/probes/probe.js";
import { decodeLine, encodeLines } from "../../fabric/probes/raw-lines.js";
import { defaultPort } from "../../limits.js";
import { type Connection, openConnection } from "../../rdma/index.js";
import { escapeControlsInLines } from "../../text/display.js";
import { defineCommand, jsonOption } from "../shared/command.js";
import {
  explainRdmaError,
  localAddressOf,
  parseHost,
  parsePort,
  parseTos,
  tosOption,
} from "../shared/fabric-options.js";
import { parseTimerMs } from "../shared/option-values.js";
import { flushed, print, printJson, stdoutIsTerminal, warn } from "../shared/output.js";

const queueSizes = { maxMessageBytes: 2048, sendDepth: 1, receiveDepth: 16 };
/** The classic C sample polls every 50 ms, and loses a message that it has not seen by the disconnect. */
const lingerMs = 500;

interface Keyboard {
  input: AsyncIterable<Buffer | string>;
  /** Runs `printing` without disturbing the line that is being typed. */
  show(printing: () => void): Promise<void>;
  close(): void;
}

function plainKeyboard(): Keyboard {
  const show = (printing: () => void) => {
    printing();
    return flushed();
  };
  return { input: process.stdin, show, close() {} };
}

function editingKeyboard(): Keyboard {
  const editor = createInterface({ input: process.stdin, output: process.stdout, prompt: "> " });
  const lines = editor[Symbol.asyncIterator]();
  let open = true;
  editor.on("line", () => editor.prompt()).on("close", () => (open = false));
  // Ctrl-C exits at once, without sending the lines that are still queued.
  editor.on("SIGINT", () => process.kill(process.pid, "SIGINT")).prompt();
  const erase = () => clearLine(process.stdout, 0) && cursorTo(process.stdout, 0);
  return {
    input: (async function* () {
      for await (const line of lines) yield `${line}\n`;
      yield "quit\n";
    })(),
    async show(printing) {
      erase();
      printing();
      await flushed();
      if (open) editor.prompt(true);
    },
    close() {
      editor.close();
      erase();
    },
  };
}

async function chat(connection: Connection, paceMs: number, stay: boolean, json: boolean): Promise<void> {
  const peer = connection.route.remoteAddress;
  const keyboard = process.stdin.isTTY && stdoutIsTerminal() && !json ? editingKeyboard() : plainKeyboard();
  let sent = 0;
  let unsent = false;
  let leaving = false;

  const sendInput = async () => {
    let dueMs = 0;
    let quit = false;
    for await (const message of encodeLines(keyboard.input)) {
      quit = message === "quit";
      if (message === "quit") break;
      unsent = true;
      if (dueMs > performance.now()) await sleep(dueMs - performance.now());
      await connection.send(message);
      [unsent, sent, dueMs] = [false, sent + 1, performance.now() + paceMs];
    }
    // If the input was empty, as it is under `&` in a script, keep listening.
    if (!quit && (stay || sent === 0)) return;
    if (sent > 0) await sleep(Math.max(0, dueMs - paceMs + lingerMs - performance.now()));
    leaving = true;
    await connection.close();
  };
  let inputError: unknown;
  sendInput().catch((error: unknown) => {
    // A failed SEND has ended the connection, and the loop below reports why.
    if (!unsent) inputError = error;
    connection.destroy();
  });

  try {
    for await (const message of connection) {
      const text = decodeLine(message);
      await keyboard.show(() => {
        if (json) printJson({ time: new Date().toISOString(), from: peer, text });
        else
          for (const line of text.split(/\r?\n/).map(escapeControlsInLines))
            print(stdoutIsTerminal() ? `${peer}: ${line}` : line);
      });
    }
  } finally {
    keyboard.close();
  }
  if (inputError) throw inputError;
  if (unsent) throw new Error(`${peer} left after ${sent} lines. The rest were not sent.`);
  if (!leaving) warn(`${peer} left.`);
}

export default defineCommand({
  operands: "LOCAL PEER",
  details:
    "LOCAL is an address, an interface or an RDMA device. PEER is a host, or `listen` to wait for one. " +
    "Each line is one SEND that ends in NUL, as in the classic C sample. It needs no daemon, and nothing is " +
    "encrypted. To leave, type `quit` or end the input.",
  options: {
    port: { value: "N", short: "p", help: `Use this RDMA port (default: ${defaultPort}).` },
    pace: {
      value: "T",
      help: "Pause this long between lines, for a peer that has only one buffer (default: 75ms).",
    },
    stay: { help: "Keep receiving after the input ends, until the peer leaves." },
    tos: tosOption,
    json: jsonOption,
  },
  localOnly: "it uses this machine's RDMA ports",
  examples: [
    "rdma-chat raw 192.0.2.1 listen",
    "rdma-chat raw ib0 192.0.2.1",
    "uptime | rdma-chat raw mlx5_0 gpu01-ib --stay",
  ],
  async run({ operands: [local = "", peer = ""], options }) {
    const { host, port } =
      peer === "listen"
        ? { host: null, port: parsePort(options.port, defaultPort) }
        : parseHost(peer, options.port, defaultPort);
    const paceMs = parseTimerMs("--pace", options.pace ?? "75ms", 0);
    const settings = {
      ...queueSizes,
      port,
      tos: parseTos(options.tos),
      localAddress: await localAddressOf(local, host),
    };
    const onListening = () => warn(`Listening on ${settings.localAddress} port ${port}, unencrypted.`);
    try {
      const connection = await (host === null
        ? acceptFirstClient({ ...settings, onListening })
        : openConnection({ ...settings, host }));
      const { remoteAddress, device } = connection.route;
      warn(
        `Connected to ${remoteAddress} on ${device}. This chat is unencrypted, and anyone could be the peer. Type \`quit\` to leave.`,
      );
      await chat(connection, paceMs, options.stay === true, options.json === true);
    } catch (error) {
      throw await explainRdmaError(error, host);
    }
  },
});
