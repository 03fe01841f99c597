import * as z from "zod";
import { formatKind, type GroupKind } from "../../core/objects/object.ts";
import { kinds, type Resource } from "../../core/objects/resources.ts";
import type { Capabilities } from "../../core/render/capabilities.ts";
import { parseJson } from "../../core/values/json.ts";
import { ApiError } from "../../sdk/failures.ts";
import type { KubeHttp } from "./http.ts";
import { groupPath, readFailure } from "./wire.ts";

const versionSchema = z.object({ version: z.string() });

const groupListSchema = z.object({
  groups: z.array(
    z.object({ name: z.string(), preferredVersion: versionSchema.optional(), versions: z.array(versionSchema) }),
  ),
});

const resourceListSchema = z.object({
  resources: z.array(z.object({ name: z.string(), kind: z.string(), namespaced: z.boolean() })),
});

/** How long discovery results are cached. They expire because a CRD upgrade can change the served versions. */
const LIFETIME_MS = 60_000;

type Versioned = GroupKind & { version?: string };

const idOf = ({ group, kind, version }: Versioned): string => `${group}/${version}/${kind}`;

/** Finds where a kind is served. A missing kind is not cached, since its CRD may be installed at any moment. */
export class Discovery {
  /** The cache, keyed by the requested version. If that version is not served, the entry holds one that is. */
  private readonly found = new Map<string, { resource: Resource; at: number }>();
  private readonly known = new Map<string, Resource>();

  constructor(
    private readonly http: KubeHttp,
    declared: readonly Resource[],
  ) {
    // Reversed, so that the first declaration of a kind wins.
    for (const resource of [...declared, ...Object.values(kinds)].reverse())
      this.known.set(formatKind(resource), resource);
  }

  /** Resolves the kind at exactly the requested version, if one is given. A declared kind needs no request. */
  async resolve(type: Versioned): Promise<Resource | undefined> {
    const { version } = type;
    const found = this.remembered(type);
    if (found && (!version || found.version === version)) return found;
    const known = this.known.get(formatKind(type));
    if (known) return version && version !== known.version ? { ...known, version } : known;
    return this.remember(type, await (version ? this.lookIn(version, type) : this.search(type)));
  }

  /**
   * Runs `read` at the version asked for or, if that is not served, at one that is: the objects are the same at every
   * version. `undefined` means that the cluster serves the kind at no version.
   *
   * `read` throws a 404 if its path is not served. `confirmed` tells it that discovery has just listed the path.
   */
  async atServedVersion<T>(
    type: Versioned,
    read: (resource: Resource, confirmed: boolean) => Promise<T>,
  ): Promise<T | undefined> {
    const expected = this.remembered(type) ?? (await this.resolve(type));
    // If no version was requested, `resolve` has already searched every version.
    if (!expected && !type.version) return undefined;
    try {
      if (expected) return await read(expected, false);
    } catch (error) {
      // The server checks rights before the path, so a 403 can also mean that the kind is not served.
      const isRefusal = error instanceof ApiError && error.code === 403 && type.group.includes(".");
      if (isRefusal && !this.remembered(type) && !this.remember(type, await this.search(type))) return undefined;
      if (!(error instanceof ApiError && error.code === 404)) throw error;
    }
    this.found.delete(idOf(type));
    const served = this.remember(type, await this.search(type));
    return served && read(served, true);
  }

  /** Never cached, because a chart is often rendered just after the CRDs that it checks for were installed. */
  async capabilities(): Promise<Capabilities> {
    const { versionInfoSchema, aggregatedSchema, AGGREGATED_DISCOVERY, resourcesIn } = await import(
      "./aggregated-discovery.ts"
    );
    const [{ gitVersion }, ...lists] = await Promise.all([
      this.read("/version", versionInfoSchema),
      this.read("/api", aggregatedSchema, { accept: AGGREGATED_DISCOVERY }),
      this.read("/apis", aggregatedSchema, { accept: AGGREGATED_DISCOVERY }),
    ]);
    return { version: gitVersion, resources: lists.flatMap(resourcesIn) };
  }

  private remembered(type: Versioned): Resource | undefined {
    const entry = this.found.get(idOf(type));
    return entry && Date.now() - entry.at < LIFETIME_MS ? entry.resource : undefined;
  }

  private remember(type: Versioned, resource: Resource | undefined): Resource | undefined {
    if (resource) this.found.set(idOf(type), { resource, at: Date.now() });
    return resource;
  }

  /** Tries the version asked for, then the preferred one, then the others. */
  private async search(type: Versioned): Promise<Resource | undefined> {
    // Read the list of all groups. A 404 for the group's own path could come from a gateway, and proves nothing.
    const { groups } = await this.read("/apis", groupListSchema);
    const group = groups.find(({ name }) => name === type.group);
    const served = type.group === "" ? ["v1"] : (group?.versions.map(({ version }) => version) ?? []);
    for (const version of new Set([type.version, group?.preferredVersion?.version, ...served])) {
      const resource = version && served.includes(version) && (await this.lookIn(version, type));
      if (resource) return resource;
    }
    return undefined;
  }

  private async lookIn(version: string, { group, kind }: GroupKind): Promise<Resource | undefined> {
    try {
      const { resources } = await this.read(groupPath(group, version), resourceListSchema);
      const entry = resources.find((resource) => resource.kind === kind && !resource.name.includes("/"));
      return entry && { group, kind, version, plural: entry.name, namespaced: entry.namespaced };
    } catch (error) {
      if (error instanceof ApiError && error.code === 404) return undefined;
      throw error;
    }
  }

  private async read<T>(path: string, schema: z.ZodType<T>, headers?: Record<string, string>): Promise<T> {
    const { status, text } = await this.http.request({ method: "GET", path, headers });
    const result = schema.safeParse(status === 200 ? parseJson(text) : undefined);
    if (!result.success) throw readFailure(`discover ${path}`, status, text);
    return result.data;
  }
}
