import * as z from "zod";
import type { GroupKind } from "../../core/objects/object.ts";
import { findResource, type Resource } from "../../core/objects/resources.ts";
import { parseJson } from "../../core/values/json.ts";
import { ApiError } from "../../sdk/failures.ts";
import type { KubeHttp } from "./http.ts";
import { groupPath, readError, segment } from "./wire.ts";

const groupSchema = z.object({
  preferredVersion: z.object({ version: z.string() }),
  versions: z.array(z.object({ version: z.string() })),
});

const resourceListSchema = z.object({
  resources: z.array(z.object({ name: z.string(), kind: z.string(), namespaced: z.boolean() })),
});

/** A CRD may be upgraded to other versions, so what was found is not kept for ever. */
const LIFETIME_MS = 60_000;

/** Finds where a kind is served. A kind that is absent is asked for again each time, since its CRD may be on its way. */
export class Discovery {
  private readonly found = new Map<string, { resource: Resource; at: number }>();

  constructor(
    private readonly http: KubeHttp,
    private readonly declared: readonly Resource[],
  ) {}

  async resolve({ group, kind, version }: GroupKind & { version?: string }): Promise<Resource | undefined> {
    const known = findResource({ group, kind }, this.declared);
    if (known) return version ? { ...known, version } : known;
    const id = `${group}/${version}/${kind}`;
    const cached = this.found.get(id);
    if (cached && Date.now() - cached.at < LIFETIME_MS) return cached.resource;
    for (const candidate of version ? [version] : await this.versionsOf(group)) {
      const served = await this.read(groupPath(group, candidate), resourceListSchema);
      const entry = served?.resources.find((resource) => resource.kind === kind && !resource.name.includes("/"));
      if (!entry) continue;
      const resource = { group, kind, version: candidate, plural: entry.name, namespaced: entry.namespaced };
      this.found.set(id, { resource, at: Date.now() });
      return resource;
    }
    return undefined;
  }

  private async versionsOf(group: string): Promise<string[]> {
    if (group === "") return ["v1"];
    const served = await this.read(`/apis/${segment(group)}`, groupSchema);
    return served ? [...new Set([served.preferredVersion, ...served.versions].map(({ version }) => version))] : [];
  }

  private async read<T>(path: string, schema: z.ZodType<T>): Promise<T | undefined> {
    const { status, text } = await this.http.request({ method: "GET", path });
    if (status === 404) return undefined;
    const result = schema.safeParse(status === 200 ? parseJson(text) : undefined);
    if (!result.success) throw new ApiError(status, `cannot discover ${path}: ${readError(status, text).message}`);
    return result.data;
  }
}
