import * as z from "zod";
import { entrySchema } from "../../controllers/fleet/mailbox/entry.ts";
import { statementSchema } from "../../controllers/fleet/mailbox/trust.ts";
import type { Manifest } from "../../core/objects/object.ts";
import { type JsonObject, parseJson, stringify, textAt } from "../../core/values/json.ts";
import type { Cluster, Reader } from "../../sdk/contract.ts";
import { accepted, rerunIfStale } from "../../sdk/failures.ts";
import { ENROLMENT_KEY, isStandalonePart, partMetadata } from "../../standalone/names.ts";

// The enrolment is a Secret in the member that holds all it knows of its hub. `join` writes it, and the pod updates it.

const enrolmentSchema = z.object({
  cluster: z.string(),
  hub: z.string(),
  server: z.string(),
  serverName: z.string().optional(),
  proxyUrl: z.string().optional(),
  /** The hub's CAs, in PEM. Absent if the system's roots are used. */
  authorities: z.string().optional(),
  /**
   * A statement is a signed message in which the hub names its current CA. This is the public key that verifies
   * statements, followed by the latest one.
   */
  trustKey: z.string(),
  statement: statementSchema,
  /** Never expires. It is sent only when the hub refuses `token`, as after a long time offline. */
  lastingToken: z.string(),
  token: z.string().optional(),
  renewAt: z.iso.datetime().optional(),
  /** This token can read only the statement, so it may be sent before the hub's certificate is verified. */
  scoutToken: z.string(),
  entry: entrySchema.optional(),
});
export type Enrolment = z.infer<typeof enrolmentSchema>;

const FIELD = "enrolment.json";

export const secretText = (secret: Manifest | undefined, field: string): string =>
  Buffer.from(textAt(secret, "data", field) ?? "", "base64").toString();

const enrolmentIn = (secret: Manifest | undefined): Enrolment | undefined =>
  secret && isStandalonePart(secret) ? enrolmentSchema.safeParse(parseJson(secretText(secret, FIELD))).data : undefined;

export const readEnrolment = async (home: Reader): Promise<Enrolment | undefined> =>
  enrolmentIn(await home.get(ENROLMENT_KEY));

const dataOf = (enrolment: Enrolment): JsonObject => ({
  [FIELD]: Buffer.from(stringify(enrolment)).toString("base64"),
});

/** Updates the enrolment. If `change` returns `undefined`, the Secret is left as it is. */
export function storeEnrolment(
  home: Cluster,
  change: (stored: Enrolment | undefined) => Enrolment | undefined,
): Promise<void> {
  return rerunIfStale(async () => {
    const live = await home.get(ENROLMENT_KEY);
    const next = change(enrolmentIn(live));
    if (!next) return;
    const data = dataOf(next);
    const object = { apiVersion: "v1", kind: "Secret", metadata: partMetadata(ENROLMENT_KEY), data };
    accepted(await home.write(live ? { do: "patch", live, patch: { data } } : { do: "create", object }));
  });
}
