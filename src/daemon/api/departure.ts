import type { Socket } from "node:net";

type Done = (error?: Error | null) => void;

/**
 * Calls back when a write finds that the client has left, and keeps the socket readable.
 * Node would close it, and with it drop the requests that the client sent before leaving.
 */
export function onDeparture(socket: Socket, departed: () => void): void {
  const forgiving =
    (done: Done): Done =>
    (error) => {
      if (error) departed();
      done();
    };
  const write = socket._write.bind(socket);
  const writev = socket._writev?.bind(socket);
  socket._write = (chunk, encoding, done) => write(chunk, encoding, forgiving(done));
  if (writev) socket._writev = (chunks, done) => writev(chunks, forgiving(done));
}
