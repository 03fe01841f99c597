import { randomBytes } from "node:crypto";
import { text } from "node:stream/consumers";
import { setImmediate } from "node:timers/promises";
import { MemoryStore } from "../../shared/adapters/memory/memory-store.ts";
import { FLEET_ROLLOUT } from "../../shared/controllers/fleet/names.ts";
import { modules } from "../../shared/controllers/index.ts";
import { STACK } from "../../shared/controllers/stacks/names.ts";
import { apiVersionOf, formatKey, isKind, keyFor, keyOf } from "../../shared/core/objects/object.ts";
import { kinds } from "../../shared/core/objects/resources.ts";
import { stampOf } from "../../shared/core/objects/rollout-metadata.ts";
import { SYSTEM_NAMESPACE } from "../../shared/core/objects/well-known.ts";
import { bindingsFor, bindingsOf } from "../../shared/engine/catalog.ts";
import { runPass } from "../../shared/engine/pass/pass.ts";
import { systemClock } from "../../shared/sdk/clock.ts";
import { memberSchema } from "../../shared/sdk/member.ts";
import { declaredResources } from "../../shared/sdk/module.ts";

const bindings = bindingsOf(modules);
const declared = declaredResources(modules);
export const MEMORY_LABELS = { site: "memory" };

/**
 * A member whose cluster is in memory, with the real Stack controller. In place of a forwarder, it reconciles a Stack whose
 * spec or revision has changed, and then calls `tell` with the key of its rollout.
 */
export class MemoryMember {
  /** While false, the Stacks are left as the hub has written them. */
  answers = true;
  onWrite = () => {};
  seen = new Map();

  constructor(name, tell, connection) {
    const fields = { name, labels: MEMORY_LABELS, modules: { fleet: {} }, connection, requestsPerSecond: 5000 };
    this.member = memberSchema.parse(fields);
    const onChange = ({ type, object }) => {
      this.onWrite(object);
      if (type === "deleted" || !isKind(object, STACK)) return;
      const [key, state] = [keyOf(object), `${object.metadata.generation} ${stampOf(object).revision}`];
      if (this.seen.get(formatKey(key)) === state) return;
      this.seen.set(formatKey(key), state);
      const rollout = keyFor(FLEET_ROLLOUT, SYSTEM_NAMESPACE, stampOf(object).rollout);
      if (this.answers) void this.reconcile(key).then(() => tell(rollout, name));
    };
    this.store = new MemoryStore({ now: systemClock.now, declared, keepsBooks: true, onChange });
  }

  async reconcile(key) {
    await setImmediate();
    const { member, store } = this;
    const fleet = { revision: 0, members: [member] };
    const environment = { modules, fleet, connect: () => store, now: systemClock.now, random: randomBytes };
    await runPass({ member, key, binding: bindingsFor(bindings, key)[0] }, { ...environment, budgetMs: 600_000 });
  }
}

const RESOURCES = [...declared, ...Object.values(kinds)];
const PATH = /^\/apis?\/((?:[^/]+\.[^/]+\/)?[^/]+)(?:\/namespaces\/([^/]+)(?=\/))?\/([^/]+)(?:\/([^/]+))?$/;

/** As much of the Kubernetes API as a hub asks of a member. Gives the code and the body of the answer. */
async function answer(store, request) {
  const { pathname, searchParams } = new URL(request.url, "http://member");
  const [, apiVersion, namespace, plural, name] = PATH.exec(pathname);
  const resource = RESOURCES.find((one) => one.plural === plural && apiVersionOf(one) === apiVersion);
  const failure = (code, message) => [code, { kind: "Status", code, message, details: { name } }];
  const metadataOnly = request.headers.accept?.includes("PartialObjectMetadata");
  const live = name && (await store.get(keyFor(resource, namespace, name), { metadataOnly }));
  if (request.method === "GET" && name) return live ? [200, live] : failure(404, "not found");
  if (request.method === "GET") {
    const selector = { matchLabels: Object.fromEntries([searchParams.get("labelSelector").split("=")]) };
    return [200, { metadata: {}, items: await store.list({ ...resource, namespace, selector, metadataOnly }) }];
  }
  const body = JSON.parse(await text(request));
  const { uid, resourceVersion } = body.preconditions ?? body.metadata;
  const read = uid && live ? { ...live, metadata: { ...live.metadata, uid, resourceVersion } } : undefined;
  const isApply = request.headers["content-type"].includes("apply");
  const change =
    request.method === "DELETE"
      ? { do: "delete", live: read }
      : request.method === "POST" || isApply
        ? { do: isApply ? "apply" : "create", object: body, live: read }
        : { do: "patch", patch: body, live: read };
  const reply = await store.send({ ...change, manager: searchParams.get("fieldManager") });
  return reply.ok ? [200, reply.live ?? {}] : failure(reply.code, reply.message);
}

export const apiOf = (store) => async (request, response) => {
  const [code, body] = await answer(store, request);
  response.writeHead(code).end(JSON.stringify(body));
};
