import { annotationOf, idOf, type Live } from "../../core/objects/object.ts";
import { digest, type JsonObject } from "../../core/values/json.ts";
import { after, durationMs, nextTick } from "../../core/values/time.ts";
import type { Pass } from "../../sdk/contract.ts";
import type { Secrets } from "./access.ts";
import { isAnnounced, repositoryOf } from "./events/matching.ts";
import { PIN } from "./names.ts";
import type { SourceSpec } from "./schema.ts";

// When a Source looks, and for how long what it found holds.

/** Where pushes are announced, a look only makes up for an event that was lost. */
const DEFAULT_INTERVAL_MS = { unannounced: 3 * 60_000, announced: 60 * 60_000 };

/** Raise it when a release takes content that was refused before, so that such content is fetched again. */
const RULES_VERSION = 1;

/** Identifies all that a look depends on in the cluster. */
export function inputsOf(live: Live, spec: SourceSpec, secrets: Secrets): string {
  const versions = Object.values(secrets).map((secret) =>
    [secret?.metadata.uid, secret?.metadata.resourceVersion].join(),
  );
  return digest([RULES_VERSION, spec as JsonObject, annotationOf(live, PIN) ?? null, ...versions], 16);
}

function intervalMsOf(
  live: Live,
  { interval, oci, git, helm }: SourceSpec,
  { fleet, member }: Pass,
): number | undefined {
  if (interval) return durationMs(interval);
  if (annotationOf(live, PIN) ?? oci?.digest ?? git?.commit ?? helm?.digest) return undefined;
  return DEFAULT_INTERVAL_MS[isAnnounced(repositoryOf(live), fleet.settings, member) ? "announced" : "unannounced"];
}

/** Each Source has its own place in the interval, so that a host is not called by all at once. */
export function nextPoll(live: Live, spec: SourceSpec, pass: Pass): Date | undefined {
  const intervalMs = intervalMsOf(live, spec, pass);
  if (intervalMs === undefined) return undefined;
  const offsetMs = Number.parseInt(digest([pass.member.name, idOf(live)], 8), 16) % intervalMs;
  return after(nextTick(after(pass.now, -offsetMs), intervalMs), offsetMs);
}
