import { ownAnnotation } from "../core/objects/bookkeeping.ts";
import { annotationOf, type Live, type Manifest } from "../core/objects/object.ts";
import { RECORD } from "../core/objects/well-known.ts";
import type { Cluster } from "./contract.ts";
import { annotate } from "./metadata-writes.ts";

// A refresh is a request to reconcile an object, which is acknowledged once the status is up to date.
// `observedGeneration` cannot do this job, because a change to an object's inputs does not change its generation.

/** Setting this annotation to a new value requests a reconcile that rereads everything, even outside the cluster. */
export const REFRESH = "wakeline.dev/refresh";

/** The annotation that holds the last acknowledged value of `REFRESH`. */
const REFRESHED = ownAnnotation(RECORD, "refreshed");

/** Whether the status comes from a reconcile that began after the latest request. */
export const isRefreshed = (object: Manifest): boolean =>
  annotationOf(object, REFRESHED) === annotationOf(object, REFRESH);

/** Acknowledges the refresh. Call it only after the status is saved, so that the requester can trust the status. */
export const answerRefresh = (cluster: Cluster, live: Live): Promise<Live> =>
  annotate(cluster, live, { [REFRESHED]: annotationOf(live, REFRESH) ?? null });
