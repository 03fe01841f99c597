import { keyFor, type Live } from "../../core/objects/object.ts";
import { kinds } from "../../core/objects/resources.ts";
import { textAt } from "../../core/values/json.ts";
import type { Cluster, Pass, Reader } from "../../sdk/contract.ts";
import { accepted } from "../../sdk/failures.ts";
import { notYet } from "./outcome.ts";

// Each namespace has an id that names its manager. The ids are stored where upstream's operator keeps them, so that
// switching operators renames no manager.

const NAMESPACE = "configconnector-operator-system";
const NAME = "namespace-id";
const ID_BYTES = 12;

export type NamespaceId = { namespace: string; id: string | undefined; table: Live | undefined };

export function base32(bytes: Uint8Array): string {
  const bits = [...bytes].map((byte) => byte.toString(2).padStart(8, "0")).join("");
  const digit = (group: string): string =>
    "abcdefghijklmnopqrstuvwxyz234567".charAt(Number.parseInt(group.padEnd(5, "0"), 2));
  return (bits.match(/.{1,5}/g) ?? []).map(digit).join("");
}

export async function readId(reader: Reader, namespace: string): Promise<NamespaceId> {
  const table = await reader.get(keyFor(kinds.ConfigMap, NAMESPACE, NAME));
  return { namespace, table, id: textAt(table, "data", namespace) || undefined };
}

/** Creates and stores the namespace's id. Call it before anything is named after the id. */
export async function allocateId({ cluster, random }: Pass, { namespace, table }: NamespaceId): Promise<string> {
  const id = base32(random(ID_BYTES));
  const data = { [namespace]: id };
  if (!table && !(await cluster.get(keyFor(kinds.Namespace, undefined, NAMESPACE)))) {
    const home = { apiVersion: "v1", kind: "Namespace", metadata: { name: NAMESPACE } };
    accepted(await cluster.write({ do: "create", object: home }));
  }
  const object = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: NAME, namespace: NAMESPACE }, data };
  const written = await cluster.write(table ? { do: "patch", live: table, patch: { data } } : { do: "create", object });
  if (accepted(written).result === "paused") throw notYet(`ConfigMap ${NAMESPACE}/${NAME} is paused`);
  return id;
}

export async function releaseId(cluster: Cluster, { namespace, id, table }: NamespaceId): Promise<void> {
  if (table && id) accepted(await cluster.write({ do: "patch", live: table, patch: { data: { [namespace]: null } } }));
}
