import * as z from "zod";
import { formatKind } from "../../core/objects/object.ts";
import { formatSelector } from "../../core/objects/selector.ts";
import { parseJson } from "../../core/values/json.ts";
import type { Feed, FeedEvent, Scope } from "../../engine/watch/feed.ts";
import { ApiError } from "../../sdk/failures.ts";
import type { ApiStore } from "./api-store.ts";
import { readBody } from "./http.ts";
import { acceptMetadata, readError, resourcePath, statusSchema, toLive } from "./wire.ts";

const eventSchema = z.object({
  type: z.enum(["ADDED", "MODIFIED", "DELETED", "BOOKMARK", "ERROR"]),
  object: z.unknown(),
});
const bookmarkSchema = z.object({ metadata: z.object({ resourceVersion: z.string() }) });

async function* lines(chunks: AsyncIterable<string>): AsyncGenerator<string> {
  let rest = "";
  for await (const chunk of chunks) {
    const parts = chunk.split("\n");
    parts[0] = rest + parts[0];
    rest = parts.pop() ?? "";
    yield* parts.filter(Boolean);
  }
}

function toEvent(line: string, { resource }: Scope): FeedEvent {
  const event = eventSchema.safeParse(parseJson(line)).data;
  // Skipping the line would lose a change. 410 makes the caller list again.
  if (!event) throw new ApiError(410, `the watch of ${formatKind(resource)} sent a line that is not an event`);
  if (event.type === "ERROR") {
    const status = statusSchema.safeParse(event.object).data;
    throw new ApiError(status?.code ?? 500, status?.message ?? "the watch failed");
  }
  if (event.type === "BOOKMARK")
    return { type: "bookmark", version: bookmarkSchema.parse(event.object).metadata.resourceVersion };
  const object = toLive(event.object, resource);
  return { type: event.type === "DELETED" ? "deleted" : "changed", object, version: object.metadata.resourceVersion };
}

/** Lists and watches on a real API server. */
export function apiFeed(store: ApiStore): Feed {
  return {
    page: ({ resource, ...scope }, token) => store.page({ ...resource, ...scope }, token),
    async *watch(scope, version, { signal, timeoutSeconds }) {
      const response = await store.http.stream({
        method: "GET",
        path: resourcePath(scope.resource, scope.namespace),
        query: {
          watch: "true",
          resourceVersion: version,
          allowWatchBookmarks: "true",
          timeoutSeconds: String(timeoutSeconds),
          labelSelector: formatSelector(scope.selector ?? {}),
        },
        headers: scope.metadataOnly ? acceptMetadata(false) : {},
        signal,
      });
      if (response.statusCode !== 200) {
        const { code, message } = readError(response.statusCode ?? 0, await readBody(response));
        throw new ApiError(code, `cannot watch ${formatKind(scope.resource)}: ${message}`);
      }
      // A quiet watch sends nothing for a minute, and the forwarder would count as unhealthy until then.
      yield { type: "bookmark", version };
      for await (const line of lines(response.setEncoding("utf8"))) yield toEvent(line, scope);
    },
  };
}
