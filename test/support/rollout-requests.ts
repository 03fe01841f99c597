import { randomBytes } from "node:crypto";
import { MemoryStore } from "../../shared/adapters/memory/memory-store.ts";
import { modules } from "../../shared/controllers/index.ts";
import { keyOf } from "../../shared/core/objects/object.ts";
import { SYSTEM_NAMESPACE } from "../../shared/core/objects/well-known.ts";
import { bindingsFor, bindingsOf } from "../../shared/engine/catalog.ts";
import { localMember } from "../../shared/engine/fleet-file/parse.ts";
import { runPass } from "../../shared/engine/pass/pass.ts";
import { declaredResources } from "../../shared/sdk/module.ts";
import { configMap } from "./stacks.ts";
import { ours } from "./workloads.ts";

/**
 * Counts the requests to all clusters until a rollout of one Stack is complete. With `staggered`, the hub handles each
 * member's notice before the next member finishes; otherwise messages are handled in the order of their sending.
 */
export async function rolloutRequests(size, { staggered = false }) {
  const now = () => new Date(0);
  const template = localMember("template", modules);
  const members = Array.from({ length: size }, (_, index) => ({ ...template, name: `c${index}`, hub: index === 0 }));
  const queue = [];
  const notices = [];
  let requests = 0;
  const countingStore = (member) => {
    // Plays the forwarder, which publishes a Stack when it is created, and tells the hub when its status changes.
    const statuses = new Map();
    const onChange = ({ object }) => {
      if (object.kind !== "Stack") return;
      const { uid } = object.metadata;
      if (!statuses.has(uid)) queue.push({ member, key: keyOf(object) });
      else if (object.status?.conditions && !statuses.get(uid))
        notices.push({ member: members[0], key, sender: member.name });
      statuses.set(uid, Boolean(object.status?.conditions));
    };
    const store = new MemoryStore({ now, declared: declaredResources(modules), onChange });
    for (const method of ["get", "list", "send"]) {
      const original = store[method].bind(store);
      store[method] = (...args) => {
        requests++;
        return original(...args);
      };
    }
    return store;
  };
  const stores = new Map(members.map((member) => [member.name, countingStore(member)]));
  const stacks = [{ name: "shop", namespace: "default", sources: [{ objects: [configMap("settings", { a: "1" })] }] }];
  const hub = stores.get("c0");
  const key = keyOf(hub.seed(ours("FleetRollout", SYSTEM_NAMESPACE, "shop", { stacks })));
  const connect = ({ name }) => stores.get(name);
  const bindings = bindingsOf(modules);
  const environment = { modules, fleet: { revision: 0, members }, connect, now, random: randomBytes, budgetMs: 1 };
  queue.push({ member: members[0], key });
  for (let passes = 0; queue.length > 0; passes++) {
    if (passes > 10 * size) throw new Error("the rollout does not settle");
    const task = queue.shift();
    await runPass({ ...task, binding: bindingsFor(bindings, task.key)[0] }, environment);
    queue[staggered ? "unshift" : "push"](...notices.splice(0));
  }
  const total = requests;
  const { status } = await hub.get(key);
  if (status.phase !== "Complete") throw new Error(`the rollout ended as ${JSON.stringify(status.conditions)}`);
  return total;
}
