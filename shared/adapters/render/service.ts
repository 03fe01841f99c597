import { createServer, type IncomingMessage, type Server } from "node:http";
import { gunzipSync, gzipSync } from "node:zlib";
import * as z from "zod";
import { messageOf } from "../../core/values/errors.ts";
import { type Json, parseJson, stringify } from "../../core/values/json.ts";
import { PassFailure } from "../../sdk/failures.ts";
import type { Outside } from "../../sdk/outside.ts";
import { orderSchema, RENDER_LIMITS, type Renderer, resultSchema } from "../../sdk/renderer.ts";

// Both ends of the render service. A job and its result each travel as gzipped JSON.

/** Cloud Run's limit on a request, and on an answer. */
const MESSAGE_LIMIT_BYTES = 32 * 2 ** 20;
const TIMEOUT_MS = 90_000;

const jobSchema = z.object({
  order: orderSchema,
  owner: z.string(),
  files: z.array(z.tuple([z.string(), z.string()])),
});

const pack = (value: Json): Buffer => gzipSync(stringify(value), { level: 1 });

const unpack = (bytes: Buffer): Json | undefined =>
  parseJson(gunzipSync(bytes, { maxOutputLength: 3 * RENDER_LIMITS.outputBytes }).toString());

/** `authorize` gives the headers that let this process call the service. */
export function remoteRenderer(
  url: string,
  request: Outside["request"],
  authorize: () => Promise<Record<string, string>>,
): Renderer {
  return async ({ order, owner, files }) => {
    const listed = [...files].map(([path, bytes]) => [path, Buffer.from(bytes).toString("base64")]);
    const { status, body } = await request({
      url,
      hosts: [new URL(url).host],
      method: "POST",
      credentials: await authorize(),
      body: pack({ order: order as Json, owner, files: listed }),
      maxBytes: MESSAGE_LIMIT_BYTES,
      timeoutMs: TIMEOUT_MS,
    });
    if (status === 200) return resultSchema.parse(unpack(body));
    const message =
      status === 503 ? body.toString("utf8", 0, 1000) : `the render service answers with status ${status}`;
    throw new PassFailure({ reason: "RenderUnavailable", message });
  };
}

async function bodyOf(request: IncomingMessage): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of request) {
    size += chunk.length;
    if (size > MESSAGE_LIMIT_BYTES)
      throw new Error(`a job is limited to ${MESSAGE_LIMIT_BYTES / 2 ** 20} MiB, compressed`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** The render service. It accepts jobs only at `path`, and leaves authentication to the platform in front of it. */
export function renderServer(render: Renderer, path = "/"): Server {
  return createServer(async (request, response) => {
    if (request.method !== "POST" || request.url !== path) return void response.writeHead(404).end();
    try {
      const { files, ...job } = jobSchema.parse(unpack(await bodyOf(request)));
      const tree = new Map(files.map(([name, text]) => [name, Buffer.from(text, "base64")]));
      response.end(pack(await render({ ...job, files: tree })));
    } catch (error) {
      response.writeHead(503).end(messageOf(error));
    }
  });
}
