import * as z from "zod";
import { mergePatch } from "../merge/merge-patch.ts";
import { compareText, type Json, type JsonObject } from "../values/json.ts";

export type Labels = Record<string, string>;

const labelsSchema = z.record(z.string(), z.string());

const ownerReferenceSchema = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  name: z.string(),
  uid: z.string().optional(),
  controller: z.boolean().optional(),
  blockOwnerDeletion: z.boolean().optional(),
});
export type OwnerReference = z.infer<typeof ownerReferenceSchema>;

const metadataSchema = z.object({
  name: z.string().optional(),
  generateName: z.string().optional(),
  namespace: z.string().optional(),
  uid: z.string().optional(),
  resourceVersion: z.string().optional(),
  generation: z.number().optional(),
  creationTimestamp: z.string().optional(),
  deletionTimestamp: z.string().optional(),
  labels: labelsSchema.optional(),
  annotations: labelsSchema.optional(),
  finalizers: z.array(z.string()).optional(),
  ownerReferences: z.array(ownerReferenceSchema).optional(),
});
export type Metadata = z.infer<typeof metadataSchema> & { managedFields?: Json[] };

/** What every object has. The rest of an object stays raw JSON, so that no unknown field is ever dropped. */
export const manifestSchema = z.object({
  apiVersion: z.string().min(1),
  kind: z.string().min(1),
  metadata: metadataSchema,
});

export type Manifest = { apiVersion: string; kind: string; metadata: Metadata; [field: string]: Json | undefined };

/** An object as read from a cluster. Its `uid` and `resourceVersion` are the preconditions of every write to it. */
export type Live = Manifest & { metadata: { name: string; uid: string; resourceVersion: string } };

/** The core group is `""`. */
export type GroupKind = { group: string; kind: string };
export type Key = GroupKind & { namespace?: string; name: string };

/** A key with the API version to read it in; without one, the cluster's preferred version. */
export type Ref = Key & { version?: string };

export function parseApiVersion(apiVersion: string): { group: string; version: string } {
  const slash = apiVersion.indexOf("/");
  return { group: apiVersion.slice(0, Math.max(slash, 0)), version: apiVersion.slice(slash + 1) };
}

export function apiVersionOf({ group, version }: { group: string; version: string }): string {
  return group === "" ? version : `${group}/${version}`;
}

export function keyFor({ group, kind }: GroupKind, namespace: string | undefined, name: string): Key {
  return namespace ? { group, kind, namespace, name } : { group, kind, name };
}

export function keyOf({ apiVersion, kind, metadata }: Manifest): Key {
  return keyFor({ group: parseApiVersion(apiVersion).group, kind }, metadata.namespace, metadata.name ?? "");
}

export function refOf(object: Manifest): Ref {
  return { ...keyOf(object), version: parseApiVersion(object.apiVersion).version };
}

export function sameKind(left: GroupKind, right: GroupKind): boolean {
  return left.kind === right.kind && left.group === right.group;
}

export function isKind(object: Manifest, type: GroupKind): boolean {
  return object.kind === type.kind && parseApiVersion(object.apiVersion).group === type.group;
}

export function formatKind({ group, kind }: GroupKind): string {
  return group === "" ? kind : `${kind}.${group}`;
}

/** `Deployment.apps/shop/web`: unique within a cluster, so it also serves as a map key. */
export function formatKey(key: Key): string {
  return `${formatKind(key)}/${key.namespace ? `${key.namespace}/` : ""}${key.name}`;
}

/** `Deployment shop/web`, for messages. */
export function describe({ kind, metadata }: Manifest): string {
  return `${kind} ${metadata.namespace ? `${metadata.namespace}/` : ""}${metadata.name ?? metadata.generateName}`;
}

export function annotationOf(object: Manifest, name: string): string | undefined {
  return object.metadata.annotations?.[name];
}

export function controllerOf(object: Manifest): OwnerReference | undefined {
  return object.metadata.ownerReferences?.find((owner) => owner.controller);
}

export function isControlledBy(object: Manifest, owner: Live | undefined): boolean {
  return owner !== undefined && controllerOf(object)?.uid === owner.metadata.uid;
}

export const byName = (left: Manifest, right: Manifest): number =>
  compareText(left.metadata.name ?? "", right.metadata.name ?? "");

export const oldestFirst = (left: Manifest, right: Manifest): number =>
  compareText(left.metadata.creationTimestamp ?? "", right.metadata.creationTimestamp ?? "");

/** An owner reference without `blockOwnerDeletion`, which would need permission to update the owner's finalizers. */
export function controllerReference({ apiVersion, kind, metadata }: Live): OwnerReference {
  return { apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: true };
}

/** An owner reference with `blockOwnerDeletion`, as upstream's controllers write it. */
export function blockingReference(owner: Live): OwnerReference {
  return { ...controllerReference(owner), blockOwnerDeletion: true };
}

/** `object` after a JSON merge patch that leaves its identity alone. */
export function patched<T extends Manifest>(object: T, patch: JsonObject): T {
  return mergePatch(object, patch) as T;
}

export const dnsLabelSchema = z
  .string()
  .max(63)
  .regex(/^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/, "must be lower-case letters, digits and '-'");

export const objectNameSchema = z
  .string()
  .max(253)
  .regex(/^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$/, "must be an object's name");

export const isOneOf = (object: Manifest, types: readonly GroupKind[]): boolean =>
  types.some((type) => isKind(object, type));

export const idOf = (object: Manifest): string => formatKey(keyOf(object));
