import * as z from "zod";
import { InputError } from "../../../core/values/errors.ts";
import { parseJson } from "../../../core/values/json.ts";
import { formatRepository, parseReference } from "../oci/reference.ts";
import { idOfRepository, type Push } from "./matching.ts";

const EVENT_LIMIT_BYTES = 16 * 1024;

const pushSchema = z.object({ message: z.object({ data: z.string().max(EVENT_LIMIT_BYTES) }) });
const eventSchema = z.object({ digest: z.string().optional(), tag: z.string().optional() });

/** Parses the body of a Pub/Sub push from Artifact Registry's topic `gcr`. */
export function parseRegistryEvent(body: unknown): Push {
  const data = pushSchema.safeParse(body).data?.message.data;
  if (data === undefined)
    throw new InputError(`the request is not a Pub/Sub push within the limit of ${EVENT_LIMIT_BYTES} bytes`);
  const { digest, tag } = eventSchema.safeParse(parseJson(Buffer.from(data, "base64").toString())).data ?? {};
  const repository = parseReference(digest ?? "") ?? parseReference(tag ?? "");
  if (!repository) throw new InputError("the message names no artifact in digest or tag");
  return { repositories: [idOfRepository(formatRepository(repository))] };
}
