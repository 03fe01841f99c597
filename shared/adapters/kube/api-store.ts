import { formatKey, formatKind, type GroupKind, type Live, type Ref, refOf } from "../../core/objects/object.ts";
import type { Resource } from "../../core/objects/resources.ts";
import { formatSelector } from "../../core/objects/selector.ts";
import { type JsonObject, objectAt, parseJson, stringify } from "../../core/values/json.ts";
import type { Reply, Store } from "../../engine/write/store.ts";
import type { Change, GetOptions, Query } from "../../sdk/contract.ts";
import { ApiError } from "../../sdk/failures.ts";
import { Discovery } from "./discovery.ts";
import type { KubeHttp, Request } from "./http.ts";
import { acceptMetadata, pageSchema, readError, resourcePath, statusSchema, toLive } from "./wire.ts";

const PAGE_SIZE = 500;

export type Page = { items: Live[]; version: string; next?: string };

const preconditionsOf = ({ metadata: { uid, resourceVersion } }: Live): JsonObject => ({ uid, resourceVersion });

function requestFor(change: Change & { manager: string }, resource: Resource): Request {
  const { name = "", namespace } = ("object" in change ? change.object : change.live).metadata;
  const query = { fieldManager: change.manager, dryRun: change.dryRun && "All" };
  const path = (...rest: (string | undefined)[]): string => resourcePath(resource, namespace, ...rest);
  switch (change.do) {
    case "create":
      return { method: "POST", path: path(), query, body: stringify(change.object) };
    case "apply": {
      // No stored object has version 1, so the apply creates a missing object and conflicts with an existing one.
      const fence = change.live ? preconditionsOf(change.live) : { resourceVersion: "1" };
      const body = stringify({ ...change.object, metadata: { ...change.object.metadata, ...fence } });
      const headers = { "content-type": "application/apply-patch+yaml" };
      return { method: "PATCH", path: path(name), query: { ...query, force: "true" }, headers, body };
    }
    case "patch": {
      const metadata = { ...objectAt(change.patch, "metadata"), ...preconditionsOf(change.live) };
      const headers = { "content-type": "application/merge-patch+json" };
      return {
        method: "PATCH",
        path: path(name, change.subresource),
        query,
        headers,
        body: stringify({ ...change.patch, metadata }),
      };
    }
    case "delete": {
      const options = {
        preconditions: preconditionsOf(change.live),
        propagationPolicy: change.propagation ?? "Background",
      };
      return { method: "DELETE", path: path(name), body: stringify({ ...options, dryRun: change.dryRun && ["All"] }) };
    }
    case "evict": {
      const deleteOptions = { preconditions: preconditionsOf(change.live) };
      const body = stringify({
        apiVersion: "policy/v1",
        kind: "Eviction",
        metadata: { name, namespace },
        deleteOptions,
      });
      return { method: "POST", path: path(name, "eviction"), query, body };
    }
  }
}

/** A real cluster. Objects travel as raw JSON, because the generated client drops and renames fields. */
export class ApiStore implements Store {
  private constructor(
    readonly http: KubeHttp,
    private readonly discovery: Discovery,
    private readonly headers: Record<string, string>,
  ) {}

  /** `declared` kinds need no discovery request. */
  static over(http: KubeHttp, declared: readonly Resource[] = []): ApiStore {
    return new ApiStore(http, new Discovery(http, declared), {});
  }

  actingAs(user: string): ApiStore {
    return new ApiStore(this.http, this.discovery, { "impersonate-user": user });
  }

  resolve(type: GroupKind & { version?: string }): Promise<Resource | undefined> {
    return this.discovery.resolve(type);
  }

  async get(ref: Ref, { metadataOnly, subresource }: GetOptions = {}): Promise<Live | undefined> {
    const resource = await this.resolve(ref);
    if (!resource) return undefined;
    const path = resourcePath(resource, ref.namespace, ref.name, subresource);
    const body = await this.read(
      { method: "GET", path, headers: metadataOnly ? acceptMetadata(false) : {} },
      `get ${formatKey(ref)}`,
    );
    return body === undefined ? undefined : toLive(body, resource);
  }

  async list(query: Query): Promise<Live[]> {
    const items: Live[] = [];
    let next: string | undefined;
    do {
      const page = await this.page(query, next);
      items.push(...(page?.items ?? []));
      next = page?.next;
    } while (next);
    return items;
  }

  /** `undefined` if the cluster does not serve the kind. */
  async page(query: Query, token?: string): Promise<Page | undefined> {
    const resource = await this.resolve(query);
    if (!resource) return undefined;
    const request: Request = {
      method: "GET",
      path: resourcePath(resource, query.namespace),
      query: { limit: String(PAGE_SIZE), continue: token, labelSelector: formatSelector(query.selector ?? {}) },
      headers: query.metadataOnly ? acceptMetadata(true) : {},
    };
    const body = await this.read(request, `list ${formatKind(query)}`);
    if (body === undefined) return undefined;
    const page = pageSchema.safeParse(body).data;
    if (!page) throw new ApiError(502, `cannot list ${formatKind(query)}: the server's reply is not a list`);
    const items = (page.items ?? []).map((item) => toLive(item, resource));
    return { items, version: page.metadata.resourceVersion, next: page.metadata.continue || undefined };
  }

  async send(change: Change & { manager: string }): Promise<Reply> {
    const target = "object" in change ? change.object : change.live;
    const resource = await this.resolve(refOf(target));
    if (!resource)
      return { ok: false, code: 404, message: `the cluster does not serve ${target.kind} in ${target.apiVersion}` };
    const { status, text } = await this.request(requestFor(change, resource));
    if (status >= 300) return { ok: false, ...readError(status, text) };
    return change.do === "delete" || change.do === "evict"
      ? { ok: true }
      : { ok: true, live: toLive(parseJson(text), resource) };
  }

  private request(request: Request): ReturnType<KubeHttp["request"]> {
    return this.http.request({ ...request, headers: { ...request.headers, ...this.headers } });
  }

  /** `undefined` means that the API server said 404, and nothing else does. */
  private async read(request: Request, step: string): Promise<unknown> {
    const { status, text } = await this.request(request);
    if (status === 404 && isFromApiServer(text)) return undefined;
    const body = status === 200 ? parseJson(text) : undefined;
    if (body !== undefined) return body;
    throw new ApiError(
      status,
      `cannot ${step}: ${status === 200 ? "the reply is not JSON" : readError(status, text).message}`,
    );
  }
}

/** A proxy's or gateway's 404 says nothing about the object, and must not pass for "it does not exist". */
function isFromApiServer(text: string): boolean {
  return statusSchema.safeParse(parseJson(text)).success || text.trim() === "404 page not found";
}
