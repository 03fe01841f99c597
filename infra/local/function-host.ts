// Serves one built function as the Functions Framework does, but on loopback: the framework's own command cannot be
// told where to listen. Usage: node function-host.js NAME BUNDLE PORT
import { createServer } from "node:http";
import { pathToFileURL } from "node:url";
import { type HttpFunction, http } from "@google-cloud/functions-framework";
import { getTestServer } from "@google-cloud/functions-framework/testing";

const [name = "", bundle = "", port = "0"] = process.argv.slice(2);
const exported: Record<string, HttpFunction> = await import(pathToFileURL(bundle).href);
const handler = exported[name];
if (!handler) throw new Error(`${bundle} exports no function ${name}`);
http(name, handler);
const framework = getTestServer(name);

// Stands in for Cloud Run's check of the caller.
const token = process.env.WAKELINE_INVOKER_TOKEN;
const server = createServer((request, response) => {
  if (token && !request.url?.endsWith(`?token=${token}`)) response.writeHead(403).end();
  else framework.emit("request", request, response);
});
// Never close idle connections. The broker reuses them, and one that closed during a push would count as a nack.
server.keepAliveTimeout = 0;
server.listen(Number(port), "127.0.0.1", () => console.log(JSON.stringify({ severity: "INFO", message: "listening" })));
