import { ownAnnotation } from "../core/objects/bookkeeping.ts";
import { annotationOf, type Live, type Manifest } from "../core/objects/object.ts";
import { RECORD } from "../core/objects/well-known.ts";
import type { Cluster } from "./contract.ts";
import { annotate } from "./metadata-writes.ts";

// A change of what an object reads leaves its generation alone, so `observedGeneration` cannot say whether its status has
// taken that change in. A refresh can.

/** Any new value asks for a pass over the object, in which it reads everything afresh, also outside the cluster. */
export const REFRESH = "wakeline.dev/refresh";

/** The value of `REFRESH` that the object's status has answered. */
const REFRESHED = ownAnnotation(RECORD, "refreshed");

/** Whether the status is from a pass that began after the latest request. */
export const isRefreshed = (object: Manifest): boolean =>
  annotationOf(object, REFRESHED) === annotationOf(object, REFRESH);

/** Call it once the status is saved: whoever asked can then trust what the status says. */
export const answerRefresh = (cluster: Cluster, live: Live): Promise<Live> =>
  annotate(cluster, live, { [REFRESHED]: annotationOf(live, REFRESH) ?? null });
