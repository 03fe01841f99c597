import { formatKey, formatKind, type GroupKind, type Live, type Ref, refOf } from "../../core/objects/object.ts";
import type { Resource } from "../../core/objects/resources.ts";
import { formatSelector } from "../../core/objects/selector.ts";
import type { Capabilities } from "../../core/render/capabilities.ts";
import { type JsonObject, objectAt, parseJson, stringify } from "../../core/values/json.ts";
import type { Reply, Store } from "../../engine/write/store.ts";
import type { Change, GetOptions, Query } from "../../sdk/contract.ts";
import { ApiError } from "../../sdk/failures.ts";
import { Discovery } from "./discovery.ts";
import type { KubeHttp, Request } from "./http.ts";
import { impersonator } from "./impersonation.ts";
import { acceptMetadata, pageSchema, readError, readFailure, resourcePath, toLive, whatIsMissing } from "./wire.ts";

export const PAGE_SIZE = 500;

/** `size` is the reply's length in characters. */
export type Page = { items: Live[]; version: string; next?: string; size: number };

/** A page of more than `mostBytes` throws `TooLarge`. */
export type PageBounds = { objects: number; mostBytes: number };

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
    readonly discovery: Discovery,
    private readonly impersonate: ReturnType<typeof impersonator>,
    private readonly user?: string,
  ) {}

  /** `declared` kinds need no discovery request. */
  static over(http: KubeHttp, declared: readonly Resource[] = []): ApiStore {
    return new ApiStore(http, new Discovery(http, declared), impersonator(http));
  }

  actingAs(user: string): ApiStore {
    return new ApiStore(this.http, this.discovery, this.impersonate, user);
  }

  resolve(type: GroupKind & { version?: string }): Promise<Resource | undefined> {
    return this.discovery.resolve(type);
  }

  capabilities(): Promise<Capabilities> {
    return this.discovery.capabilities();
  }

  get(ref: Ref, { metadataOnly, subresource }: GetOptions = {}): Promise<Live | undefined> {
    return this.discovery.atServedVersion(ref, async (resource, confirmed) => {
      if (resource.namespaced && ref.namespace === undefined) return undefined;
      const path = resourcePath(resource, ref.namespace, ref.name, subresource);
      const headers = metadataOnly ? acceptMetadata(false) : {};
      const { status, text } = await this.request({ method: "GET", path, headers });
      const missing = status === 404 && whatIsMissing(text);
      // If discovery confirmed the kind, a missing path means an unknown subresource or an impossible name.
      if (missing === "object" || (missing === "path" && confirmed)) return undefined;
      const body = status === 200 ? parseJson(text) : undefined;
      if (body === undefined) throw readFailure(`get ${formatKey(ref)}`, status, text);
      return toLive(body, resource);
    });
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

  /** `undefined` if the cluster serves the kind at no version. */
  async page(query: Query, token?: string, bounds?: PageBounds): Promise<Page | undefined> {
    const page = await this.discovery.atServedVersion(query, async (resource): Promise<Page> => {
      const limit = String(bounds?.objects ?? PAGE_SIZE);
      const { status, text } = await this.request({
        method: "GET",
        path: resourcePath(resource, query.namespace),
        query: { limit, continue: token, labelSelector: formatSelector(query.selector ?? {}) },
        headers: query.metadataOnly ? acceptMetadata(true) : {},
        bulk: bounds,
      });
      const list = pageSchema.safeParse(status === 200 ? parseJson(text) : undefined).data;
      if (!list) throw readFailure(`list ${formatKind(query)}`, status, text);
      const items = (list.items ?? []).map((item) => toLive(item, resource));
      const { resourceVersion: version, continue: next } = list.metadata;
      return { items, version, next: next || undefined, size: text.length };
    });
    // Throw, so that the caller does not mistake the earlier pages for the whole list.
    if (!page && token) throw new ApiError(410, `cannot list ${formatKind(query)}: it was removed during the list`);
    return page;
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

  private async request(request: Request): ReturnType<KubeHttp["request"]> {
    if (this.user === undefined) return this.http.request(request);
    return this.http.request({ ...request, headers: { ...request.headers, ...(await this.impersonate(this.user)) } });
  }
}
