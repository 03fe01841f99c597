// Installs wakeline in the emulator's clusters, and writes a kubeconfig for each of its accounts.

import { join } from "node:path";
import { type KubeContext, readContext } from "../../shared/adapters/kube/kubeconfig.ts";
import { modules } from "../../shared/controllers/index.ts";
import { isKind, keyFor, type Manifest, refOf } from "../../shared/core/objects/object.ts";
import { kinds } from "../../shared/core/objects/resources.ts";
import { FORWARDER_ACCOUNT, SYSTEM_NAMESPACE } from "../../shared/core/objects/well-known.ts";
import { wantedReplicas } from "../../shared/core/objects/workload.ts";
import { InputError } from "../../shared/core/values/errors.ts";
import { ACCOUNTS } from "../../shared/operations/manifests/identities.ts";
import { installManifests } from "../../shared/operations/manifests/install.ts";
import { withFormerRights } from "../../shared/operations/membership/former-rights.ts";
import { takenOver } from "../../shared/operations/membership/upstream-crds.ts";
import type { Member } from "../../shared/sdk/member.ts";
import { STANDALONE_NAME } from "../../shared/standalone/names.ts";
import { applyAll, requestToken } from "./join.ts";
import { openStore, writeKubeconfig } from "./kubeconfig.ts";

/** The forwarder runs as a local process, so its Deployment has no pods. */
const INSTALLATION = { crds: "all", image: "wakeline-forwarder:local", replicas: 0 } as const;

const STANDALONE_INSTALLATION = { crds: "all", standalone: { revision: 0, admission: true } } as const;

/** The kubeconfigs go into `dir` and cover all `members`. Manifests are applied only to those that are `changed`. */
export async function installClusters(
  members: Member[],
  { kubeconfig, dir, standalone }: { kubeconfig: string; dir: string; standalone?: boolean },
  changed: Member[] = members,
): Promise<void> {
  const accounts = standalone ? [STANDALONE_NAME] : ACCOUNTS;
  const contexts = new Map(accounts.map((account): [string, KubeContext[]] => [account, []]));
  const install = async (member: Member): Promise<void> => {
    const store = openStore(kubeconfig, member.name);
    try {
      for (const name of [FORWARDER_ACCOUNT, STANDALONE_NAME]) {
        const deployed = await store.get(keyFor(kinds.Deployment, SYSTEM_NAMESPACE, name));
        if (deployed && wantedReplicas(deployed) > 0)
          throw new InputError(`${member.name} runs a deployed wakeline: use another cluster`);
      }
      // An existing cluster may have upstream's CRDs, whose objects must keep their fields.
      const widened = async (object: Manifest): Promise<Manifest> => {
        const live = isKind(object, kinds.CustomResourceDefinition) && (await store.get(refOf(object)));
        return live ? takenOver(object, live) : object;
      };
      if (changed.includes(member)) {
        const objects = await installManifests(member, modules, standalone ? STANDALONE_INSTALLATION : INSTALLATION);
        await applyAll(store, await Promise.all((await withFormerRights(objects, modules, store)).map(widened)));
      }
      for (const [account, list] of contexts) {
        list.push({ ...readContext(kubeconfig, member.name), user: { token: await requestToken(store, account) } });
      }
    } finally {
      await store.http.close();
    }
  };
  await Promise.all(members.map(install));
  for (const [account, list] of contexts) await writeKubeconfig(join(dir, `${account}.kubeconfig`), list);
}
