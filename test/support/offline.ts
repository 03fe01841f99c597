import { modules } from "../../shared/controllers/index.ts";
import { parseManifests } from "../../shared/core/objects/documents.ts";
import { localMember } from "../../shared/engine/fleet-file/parse.ts";
import { render } from "../../shared/operations/render/render.ts";

/** `render` in this process, on YAML text or a list of objects. */
export async function rendered(input, { member = {}, now } = {}) {
  const text = typeof input === "string" ? input : JSON.stringify({ apiVersion: "v1", kind: "List", items: input });
  const options = { modules, member: { ...localMember("local", modules), ...member }, namespace: "default", now };
  const result = await render(parseManifests(text, "in.yaml"), options);
  const find = (kind, name) =>
    result.objects.find((object) => object.kind === kind && (name === undefined || object.metadata.name === name));
  return { ...result, find };
}

export const condition = (object, type = "Ready") => object?.status?.conditions?.find((item) => item.type === type);
