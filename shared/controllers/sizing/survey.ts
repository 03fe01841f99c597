import * as z from "zod";
import { withoutStatus } from "../../core/objects/bookkeeping.ts";
import { type Live, patched } from "../../core/objects/object.ts";
import { jsonAnnotation } from "../../core/objects/records.ts";
import { selectorSchema } from "../../core/objects/selector.ts";
import { compareText, digest, type Json, stringify } from "../../core/values/json.ts";
import { updatesRunningPods } from "./match.ts";
import { needOf, type Profile, profileSchema } from "./need.ts";
import { readAutoscaler } from "./recommendation.ts";

/**
 * An annotation on an autoscaler: what its last reconcile saw of the pods. A recommender rewrites the status every
 * minute. With this survey, the forwarder can tell by itself whether the new numbers call for any update.
 */
export const SURVEY = "wakeline.dev/survey";

/** The limit on a survey's size: an eighth of what an object's annotations may hold. */
const MOST_CHARACTERS = 32 * 1024;

const values = z.record(z.string(), z.string());
const limitItem = z.object({ min: values, max: values, default: values }).optional();

const surveySchema = z.object({
  /** Absent while the target does not exist. */
  selector: selectorSchema.optional(),
  ranges: z.object({ container: limitItem, pod: limitItem }),
  /** Absent if there are too many to store. */
  profiles: z.array(profileSchema).optional(),
  /** An eviction waits for a disruption budget. */
  blocked: z.literal(true).optional(),
});
export type Survey = z.infer<typeof surveySchema>;

export function formatSurvey({ profiles = [], ...rest }: Survey): string {
  const distinct = [...new Map(profiles.map((profile) => [digest(profile), profile]))];
  const sorted = distinct.sort(([left], [right]) => compareText(left, right)).map(([, profile]): Profile => profile);
  const text = stringify({ ...rest, profiles: sorted });
  return text.length <= MOST_CHARACTERS ? text : stringify(rest);
}

export function surveyOf(vpa: Live): Survey | undefined {
  return jsonAnnotation(surveySchema, vpa, SURVEY);
}

/** The pod profiles that need an update. Without stored profiles, it gives the recommendation itself. */
function consequences(vpa: Live): Json {
  const { profiles, ranges = {} } = surveyOf(vpa) ?? {};
  const { value: autoscaler } = readAutoscaler(vpa);
  if (!autoscaler) return "unreadable";
  return profiles?.filter((profile) => needOf(profile, autoscaler, ranges)) ?? autoscaler.status?.recommendation ?? [];
}

/**
 * The parts of an autoscaler whose change wakes it. A recommendation that moves within the pods' tolerance does not.
 */
export function vpaReads(vpa: Live): Json {
  const wishes = withoutStatus(patched(vpa, { metadata: { annotations: { [SURVEY]: null } } }));
  return [wishes, updatesRunningPods(vpa) ? consequences(vpa) : null];
}
