import { annotationOf, type Labels, type Manifest } from "../../core/objects/object.ts";
import { at, type Json, textAt } from "../../core/values/json.ts";
import { RELOAD_ON } from "./names.ts";

// Reads the annotations by which a workload asks for reloads. All but `wakeline.dev/reload` are Stakater Reloader's.

const RELOADER = "reloader.stakater.com";
export const AUTO = `${RELOADER}/auto`;
export const SEARCH = `${RELOADER}/search`;
export const PAUSE_PERIOD = `deployment.${RELOADER}/pause-period`;

/** Reloader's annotations on a ConfigMap or Secret. */
export const MATCH = `${RELOADER}/match`;
export const IGNORE = `${RELOADER}/ignore`;

export const INPUT_KINDS = ["ConfigMap", "Secret"] as const;
export type InputKind = (typeof INPUT_KINDS)[number];

export const typedAuto = (kind: InputKind): string => `${kind.toLowerCase()}.${AUTO}`;
export const namedList = (kind: InputKind): string => `${kind.toLowerCase()}.${RELOADER}/reload`;
export const excludedList = (kind: InputKind): string => `${kind.toLowerCase()}s.exclude.${RELOADER}/reload`;

const switchesOf = (kind: InputKind): string[] => [AUTO, SEARCH, typedAuto(kind), namedList(kind)];

const podAnnotations = (workload: Manifest): Json | undefined =>
  at(workload, "spec", "template", "metadata", "annotations");

/**
 * The value of our own annotation, from the workload or its pod template. Many charts let one annotate only the latter.
 */
export const ourSwitch = (workload: Manifest): string | undefined =>
  annotationOf(workload, RELOAD_ON) ?? textAt(podAnnotations(workload), RELOAD_ON);

/** Reloader's switches for one kind. It reads those of the pod template only if the workload itself has none. */
export function reloaderSwitches(workload: Manifest, kind: InputKind): Labels {
  const within = (annotations: Json | undefined): Labels =>
    Object.fromEntries(
      switchesOf(kind).flatMap((name) => {
        const value = textAt(annotations, name);
        return value === undefined ? [] : [[name, value]];
      }),
    );
  const own = within(workload.metadata.annotations);
  return Object.keys(own).length > 0 ? own : within(podAnnotations(workload));
}

/** The values that Go's `ParseBool` reads as true. */
export const isOn = (value = ""): boolean => /^(1|t|T|true|True|TRUE)$/.test(value);
export const isOff = (value = ""): boolean => /^(0|f|F|false|False|FALSE|)$/.test(value);

/** An invalid value counts as asking, so that the error gets reported. */
export function asksForReloads(workload: Manifest): boolean {
  const ours = ourSwitch(workload);
  if (ours !== undefined) return ours !== "false";
  return INPUT_KINDS.some((kind) => Object.values(reloaderSwitches(workload, kind)).some((value) => !isOff(value)));
}
