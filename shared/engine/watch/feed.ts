import type { Live } from "../../core/objects/object.ts";
import type { Watch } from "../../sdk/module.ts";

export type Scope = Pick<Watch, "resource" | "namespace" | "selector" | "metadataOnly">;

export type FeedEvent =
  { type: "changed" | "deleted"; object: Live; version: string } | { type: "bookmark"; version: string };

/** A cluster's lists and watches. An `ApiError` with code 410 means that the version or page token is too old. */
export interface Feed {
  /** `undefined` if the cluster does not serve the kind. */
  page(scope: Scope, token?: string): Promise<{ items: Live[]; version: string; next?: string } | undefined>;
  watch(
    scope: Scope,
    version: string,
    options: { signal: AbortSignal; timeoutSeconds: number },
  ): AsyncIterable<FeedEvent>;
}
