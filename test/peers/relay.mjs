import { once } from "node:events";
import { connect, createServer } from "node:net";
import { pipeline } from "node:stream";

/** Listens on one address, and hands each connection on to another. */
export async function relay(from, to) {
  const server = createServer((socket) => pipeline(socket, connect(to), socket, () => {}));
  await once(server.listen(from), "listening");
  return server;
}
