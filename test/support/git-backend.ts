import { spawn } from "node:child_process";
import { buffer } from "node:stream/consumers";

export const envIn = (folder) => ({ PATH: process.env.PATH, HOME: folder, GIT_CONFIG_NOSYSTEM: "1" });

/** git's own server for the repositories under `root`. `log` gets each request, with the length of its answer. */
export const httpBackend =
  (root, { log = [], hasProtocol2 = true } = {}) =>
  async (request, response, given) => {
    const { pathname, search } = new URL(request.url, "http://git");
    const cgi = {
      GIT_PROJECT_ROOT: root,
      GIT_HTTP_EXPORT_ALL: "1",
      PATH_INFO: pathname,
      QUERY_STRING: search.slice(1),
      REQUEST_METHOD: request.method,
      CONTENT_TYPE: request.headers["content-type"],
      GIT_PROTOCOL: hasProtocol2 ? request.headers["git-protocol"] : undefined,
    };
    const child = spawn("git", ["http-backend"], { env: { ...envIn(root), ...cgi } });
    child.stdin.on("error", () => {}).end(given ?? (await buffer(request)));
    const output = await buffer(child.stdout);
    const end = output.indexOf("\r\n\r\n");
    log.push({ method: request.method, bytes: output.length });
    const head = output.toString("latin1", 0, end);
    const type = /Content-Type: (\S+)/.exec(head)?.[1] ?? "text/plain";
    response.writeHead(Number(/Status: (\d+)/.exec(head)?.[1] ?? 200), { "content-type": type });
    response.end(output.subarray(end + 4));
  };
