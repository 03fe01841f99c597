// Reads Helm's hooks, and Argo CD's hooks and sync waves. They say when an object is applied and when it is deleted.
import * as z from "zod";
import { handsOffOption } from "../../../core/objects/foreign-options.ts";
import { annotationOf, describe, isKind, isOneOf, type Manifest } from "../../../core/objects/object.ts";
import { kinds } from "../../../core/objects/resources.ts";
import { ONE_SHOT_KINDS } from "../names.ts";

const HELM_HOOK = "helm.sh/hook";
const ARGO_HOOK = "argocd.argoproj.io/hook";
const WEIGHTS = ["argocd.argoproj.io/sync-wave", "helm.sh/hook-weight"] as const;
const DELETE_POLICIES = ["argocd.argoproj.io/hook-delete-policy", "helm.sh/hook-delete-policy"];

/** `first` is for what everything else may need, such as a CRD that does not exist yet. Nothing is applied in `end`. */
const PHASES = ["first", "pre", "main", "post", "end"] as const;
type Phase = (typeof PHASES)[number];

/** Objects of one stage are applied together. `turn` orders objects of one phase and weight that must go one by one. */
export const stageSchema = z.object({ phase: z.enum(PHASES), weight: z.number(), turn: z.number().optional() });
export type Stage = z.infer<typeof stageSchema>;

export const FIRST_STAGE: Stage = { phase: "first", weight: 0 };
export const MAIN_STAGE: Stage = { phase: "main", weight: 0 };
export const END_STAGE: Stage = { phase: "end", weight: 0 };

/**
 * An occasion is the kind of change that a Stack is making. Hooks for the rare ones are rendered only when they are
 * needed, so that an error in them cannot stop an install or an upgrade.
 */
export type RareOccasion = "rollback" | "delete";
export type Occasion = "install" | "upgrade" | RareOccasion;

const ARGO_SYNC: Partial<Record<Phase, string>> = { pre: "presync", main: "sync", post: "postsync" };
const ARGO_DELETE: Partial<Record<Phase, string>> = { pre: "predelete", post: "postdelete" };

function wordsOf(object: Manifest, annotation: string): string[] {
  const words = annotationOf(object, annotation)?.toLowerCase().split(",") ?? [];
  return words.map((word) => word.trim()).filter(Boolean);
}

/**
 * The object's Helm hooks. As in Argo CD, an Argo CD hook annotation overrides them. Helm 2's `crd-install` is no hook.
 */
function helmHooksOf(object: Manifest): string[] {
  return wordsOf(object, ARGO_HOOK).length > 0
    ? []
    : wordsOf(object, HELM_HOOK).filter((word) => word !== "crd-install");
}

export const isHelmHook = (object: Manifest): boolean => helmHooksOf(object).length > 0;
export const isHook = (object: Manifest): boolean => isHelmHook(object) || wordsOf(object, ARGO_HOOK).length > 0;

/** Whether the object acts only once, when it is created. */
export const isOneShot = (object: Manifest): boolean =>
  isOneOf(object, ONE_SHOT_KINDS) || (isKind(object, kinds.Pod) && isHook(object));

/** Whether the hook's delete policy has it deleted after this result. */
export function goesOn(result: "succeeded" | "failed", object: Manifest): boolean {
  const policies = isHook(object) ? DELETE_POLICIES.flatMap((name) => wordsOf(object, name)) : [];
  return policies.some((policy) => policy.replace("-", "") === `hook${result}`);
}

export const isTransient = (object: Manifest): boolean => goesOn("succeeded", object) || goesOn("failed", object);

/**
 * Whether this is a Helm hook only for tests, deletion or rollback. Those may hold content that a Stack would refuse.
 */
export function isUnrendered(object: Manifest): boolean {
  return (
    isHelmHook(object) &&
    helmHooksOf(object).every((word) => /^(test(-success|-failure)?|(pre|post)-(delete|rollback))$/.test(word))
  );
}

/** The phases that the hook names for exactly this occasion. Argo CD has no hooks for a rollback. */
function namedPhases(object: Manifest, occasion: Occasion): Phase[] {
  const argo = { install: ARGO_SYNC, upgrade: ARGO_SYNC, delete: ARGO_DELETE, rollback: undefined }[occasion];
  return PHASES.filter(
    (phase) =>
      wordsOf(object, ARGO_HOOK).includes(argo?.[phase] ?? "") || helmHooksOf(object).includes(`${phase}-${occasion}`),
  );
}

export const isHookFor = (occasion: Occasion, object: Manifest): boolean => namedPhases(object, occasion).length > 0;

function phasesOf(object: Manifest, occasion: Occasion): Phase[] {
  if (handsOffOption(object)) return [];
  if (!isHook(object)) return ["main"];
  // A rollback also restores what upgrade hooks leave in place, such as a ConfigMap that pods use.
  const returns = occasion === "rollback" && !isHookFor(occasion, object) && !isTransient(object);
  return namedPhases(object, returns ? "upgrade" : occasion);
}

function writtenWeight(object: Manifest): string {
  const [wave, weight] = WEIGHTS.map((name) => annotationOf(object, name));
  return (wave ?? (isHook(object) ? weight : undefined))?.trim() || "0";
}

const WHOLE_NUMBER = /^[-+]?\d{1,15}$/;

/** The stages in which the object is applied, in order. A hook for another occasion has none. */
export function stagesOf(object: Manifest, occasion: Occasion): Stage[] {
  const weight = writtenWeight(object);
  return phasesOf(object, occasion).map((phase) => ({ phase, weight: WHOLE_NUMBER.test(weight) ? Number(weight) : 0 }));
}

export const neverRuns = (object: Manifest, also?: RareOccasion): boolean =>
  (["install", "upgrade", also ?? "upgrade"] as const).every((occasion) => phasesOf(object, occasion).length === 0);

export const dependsOnOccasion = (object: Manifest): boolean =>
  phasesOf(object, "install").join() !== phasesOf(object, "upgrade").join();

export const comparePhases = (left: Stage, right: Stage): number =>
  PHASES.indexOf(left.phase) - PHASES.indexOf(right.phase);

export const compareStages = (left: Stage, right: Stage): number =>
  comparePhases(left, right) || left.weight - right.weight || (left.turn ?? 0) - (right.turn ?? 0);

export const earliestStage = (stages: readonly Stage[]): Stage => stages.toSorted(compareStages)[0] ?? END_STAGE;

export const latestStage = (stages: readonly Stage[]): Stage => stages.toSorted(compareStages).at(-1) ?? FIRST_STAGE;

/**
 * Whether Argo CD's option says that the object's CRD comes from an earlier stage, such as from an operator or a hook.
 */
export const expectsCrdLater = (object: Manifest): boolean =>
  wordsOf(object, "argocd.argoproj.io/sync-options").includes("skipdryrunonmissingresource=true");

/** Why the object is not applied on this occasion, for a warning. */
export function skipNote(object: Manifest): string {
  const option = handsOffOption(object);
  if (option) return `${describe(object)} is skipped: it has ${option}`;
  const [tool, annotation] = isHelmHook(object) ? ["a Helm", HELM_HOOK] : ["an Argo CD", ARGO_HOOK];
  return `${describe(object)} is skipped: it is ${tool} ${annotationOf(object, annotation)} hook`;
}

/** Warns of a weight that is not a whole number. It counts as 0, as it does in Helm and Argo CD. */
export function weightNotes(object: Manifest): string[] {
  return WHOLE_NUMBER.test(writtenWeight(object))
    ? []
    : [`${describe(object)}: its weight or wave is no whole number, and counts as 0`];
}
