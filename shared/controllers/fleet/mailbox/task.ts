import * as z from "zod";
import { type Bundle, type BundleRef, bundleOf, bundleRefSchema, layersOf } from "../../../core/objects/bundle.ts";
import { type Manifest, manifestSchema } from "../../../core/objects/object.ts";
import { stringify } from "../../../core/values/json.ts";
import type { Shipment } from "../delivery.ts";
import { gateOrderSchema } from "../gating.ts";
import type { Revision } from "../revision.ts";
import { refsOf } from "../revisions.ts";

// A task describes the hub's work in a member as data, so that a member which dials out can do that work itself.

const wholeManifest = z.custom<Manifest>((value) => manifestSchema.safeParse(value).success);

const shipmentSchema = z.object({
  rollout: z.string(),
  isRollback: z.boolean(),
  placement: z.string().optional(),
  content: bundleRefSchema.optional(),
  kept: z.array(z.string()),
  prunes: z.boolean(),
  repairs: z.boolean(),
  skipsWindows: z.boolean().optional(),
  rivals: z.array(z.string()).optional(),
  onlyReads: z.boolean().optional(),
});
export type PackedShipment = z.infer<typeof shipmentSchema>;

const restartSchema = z.object({
  object: wholeManifest,
  mayCreate: z.boolean(),
  wasSeen: z.boolean(),
  checksPods: z.boolean(),
});

export const workSchema = z.union([z.object({ shipment: shipmentSchema }), z.object({ restart: restartSchema })]);
export type Work = z.infer<typeof workSchema>;

export const taskSchema = z.object({
  revision: z.string(),
  work: workSchema,
  gates: gateOrderSchema.optional(),
  /** The Gate objects that are defined on the hub. The member looks up the others itself. */
  hubGates: z.array(wholeManifest),
});
export type Task = z.infer<typeof taskSchema>;

/** A parcel is the work for a member, together with the bundles that it needs. */
export type Parcel = { work: Work; bundles: BundleRef[]; bundle?: Shipment["bundle"] };

const packedRevisions = new WeakMap<Revision, Bundle>();

/** Packs the revision's description as a bundle. The key for its digests is left out, and stays on the hub. */
function bundleOfRevision(revision: Revision): Bundle {
  const file = { path: "revision.json", confidential: true };
  const bundle =
    packedRevisions.get(revision) ??
    bundleOf([{ ...file, bytes: Buffer.from(stringify({ ...revision, key: "" })) }], revision.key);
  packedRevisions.set(revision, bundle);
  return bundle;
}

export function packShipment(shipment: Shipment): Parcel {
  const own = shipment.content && bundleOfRevision(shipment.content);
  // List each layer separately, so that a member is sent only the layers that it lacks.
  const refs = [...refsOf(shipment.content).flatMap(layersOf), ...(own ? [own.ref] : [])];
  return {
    work: { shipment: shipmentSchema.parse({ ...shipment, content: own?.ref, kept: [...shipment.kept].sort() }) },
    bundles: [...new Map(refs.map((ref) => [ref.digest, ref])).values()],
    bundle: async (ref) => (ref.digest === own?.ref.digest ? own : shipment.bundle(ref)),
  };
}
