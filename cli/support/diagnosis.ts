import { diagnosisLines, type Place } from "../../shared/core/objects/diagnosis.ts";
import type { Manifest } from "../../shared/core/objects/object.ts";
import { oneLine } from "./terminal.ts";

type Words = { reason: string; message: string };

export const placeOf = ({ kind, metadata: { namespace, name = "" } }: Manifest, cluster: string): Place => ({
  kind,
  namespace,
  name,
  cluster,
});

/** The cause, its place and a command that helps, each on a line of its own. */
export function drawFailure({ reason, message }: Words, place: Place, command?: string): string {
  return diagnosisLines([reason, message].filter(Boolean).join(": "), place, command).map(oneLine).join("\n");
}
