import { annotationOf, idOf, type Live } from "../../core/objects/object.ts";
import { digest, type JsonObject } from "../../core/values/json.ts";
import { after, durationMs, nextTick } from "../../core/values/time.ts";
import type { Pass } from "../../sdk/contract.ts";
import type { Secrets } from "./access.ts";
import { isAnnounced, repositoryOf } from "./events/matching.ts";
import { PIN } from "./names.ts";
import type { SourceSpec } from "./schema.ts";

// When a Source polls its host, and for how long a poll's result stays valid.

/** Where webhooks or registry events announce pushes, polling only makes up for a lost event. */
const DEFAULT_INTERVAL_MS = { unannounced: 3 * 60_000, announced: 60 * 60_000 };

/** Raise this when a new wakeline accepts content that was refused before, so that such content is fetched again. */
const RULES_VERSION = 1;

/** A digest of everything in the cluster that a poll depends on: the spec, the pin and the Secrets. */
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

/** The time of the next poll. Each Source has its own offset in the interval, so that not all call a host at once. */
export function nextPoll(live: Live, spec: SourceSpec, pass: Pass): Date | undefined {
  const intervalMs = intervalMsOf(live, spec, pass);
  if (intervalMs === undefined) return undefined;
  const offsetMs = Number.parseInt(digest([pass.member.name, idOf(live)], 8), 16) % intervalMs;
  return after(nextTick(after(pass.now, -offsetMs), intervalMs), offsetMs);
}
