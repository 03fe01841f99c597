import * as z from "zod";
import { formatKind } from "../../core/objects/object.ts";
import type { Resource } from "../../core/objects/resources.ts";
import { formatSelector } from "../../core/objects/selector.ts";
import { parseJson } from "../../core/values/json.ts";
import type { Feed, FeedEvent, Scope } from "../../engine/watch/feed.ts";
import type { Query } from "../../sdk/contract.ts";
import { ApiError } from "../../sdk/failures.ts";
import { type ApiStore, PAGE_SIZE } from "./api-store.ts";
import { readBody, TooLarge } from "./http.ts";
import { acceptMetadata, readFailure, resourcePath, statusSchema, toLive } from "./wire.ts";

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

function toEvent(line: string, resource: Resource): FeedEvent {
  const event = eventSchema.safeParse(parseJson(line)).data;
  // Skipping the line would lose a change, so throw a 410, which makes the caller list again.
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

/**
 * Limits a page in bytes, because it is in memory three times: as bytes, as text and as objects. The server limits
 * pages only by object count. Even metadata can take 256 KiB per object, since kubectl's last-applied annotation holds
 * a copy of the whole object.
 */
const MOST_PAGE_BYTES = 4 * 2 ** 20;
const FIRST_PAGE_SIZE = 125;

const queryOf = ({ resource, ...scope }: Scope): Query => ({ ...resource, ...scope });

/** Lists and watches on a real API server. */
export function apiFeed(store: ApiStore): Feed {
  const pageSizes = new WeakMap<Scope, number>();
  return {
    /** Abandons a page that is too large and asks for fewer objects. The pages grow again once they are small. */
    async page(scope, token) {
      for (let objects = pageSizes.get(scope) ?? FIRST_PAGE_SIZE; ; objects = Math.ceil(objects / 8)) {
        try {
          const mostBytes = objects > 1 ? MOST_PAGE_BYTES : Number.POSITIVE_INFINITY;
          const page = await store.page(queryOf(scope), token, { objects, mostBytes });
          const hasRoom = page?.next && page.size < MOST_PAGE_BYTES / 3;
          pageSizes.set(scope, hasRoom ? Math.min(2 * objects, PAGE_SIZE) : objects);
          return page;
        } catch (error) {
          if (!(error instanceof TooLarge)) throw error;
        }
      }
    },
    async *watch(scope, version, { signal, timeoutSeconds }) {
      const step = `watch ${formatKind(scope.resource)}`;
      const opened = await store.discovery.atServedVersion(scope.resource, async (resource) => {
        const response = await store.http.stream({
          method: "GET",
          path: resourcePath(resource, scope.namespace),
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
        if (response.statusCode !== 200) throw readFailure(step, response.statusCode ?? 0, await readBody(response));
        return { response, resource };
      });
      if (!opened) throw new ApiError(404, `cannot ${step}: the cluster no longer serves it`);
      // Report at once that the watch is open. A quiet watch sends nothing for a minute, and an earlier failure would
      // keep the forwarder unhealthy until then.
      yield { type: "bookmark", version };
      for await (const line of lines(opened.response.setEncoding("utf8"))) yield toEvent(line, opened.resource);
    },
  };
}
