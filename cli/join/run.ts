import { mkdir, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { ApiStore } from "../../shared/adapters/kube/api-store.ts";
import type { KubeContext } from "../../shared/adapters/kube/kubeconfig.ts";
import { modules } from "../../shared/controllers/index.ts";
import { durationMs, durationSchema } from "../../shared/core/values/time.ts";
import { formatYaml } from "../../shared/core/values/yaml.ts";
import { createCluster } from "../../shared/engine/write/executor.ts";
import type { ObjectChange } from "../../shared/operations/diff/changes.ts";
import type { Flags } from "../../shared/operations/doctor/checks.ts";
import { examine, hasFailed } from "../../shared/operations/doctor/examine.ts";
import { identitiesOf } from "../../shared/operations/manifests/identities.ts";
import { joinCluster } from "../../shared/operations/membership/join.ts";
import { accountKubeconfig } from "../../shared/operations/membership/kubeconfigs.ts";
import type { Reader } from "../../shared/sdk/contract.ts";
import type { Member } from "../../shared/sdk/member.ts";
import { printChanges } from "../support/changes.ts";
import { printChecks } from "../support/checks.ts";
import type { HubOptions } from "../support/hub.ts";
import { type Installation, type InstallOptions, installationOf } from "../support/installation.ts";
import { openAsKubectl } from "../support/kubectl.ts";
import { UsageError } from "../support/options.ts";
import { oneLine, print, tell } from "../support/terminal.ts";
import { joinAll } from "./all.ts";
import { hubStepsFor } from "./dial-out.ts";
import { asInstalled, withInstalledDefaults } from "./repair.ts";

type Options = InstallOptions &
  HubOptions & {
    all?: boolean;
    takeOver?: boolean;
    repair?: boolean;
    writeKubeconfigs?: string;
    dryRun?: boolean;
    wait: boolean;
    timeout: string;
  };

const RECHECK_MS = 1000;

/** The folders in which a fleet file from Terraform looks for each account's kubeconfig. */
const KUBECONFIG_FOLDERS = { credentials: "functions", "admit-credentials": "admit" } as const;

/** Prints a planned change, without the content of new objects or schemas. Those would bury the rest. */
function showPlanned(change: ObjectChange): void {
  const fields = change.action === "update" ? change.fields : [];
  const isShort = ({ path }: (typeof fields)[number]): boolean => path[1] !== "versions";
  if (change.action === "update") printChanges([{ ...change, fields: fields.filter(isShort) }]);
  else showMade(change);
  if (!fields.every(isShort)) print("    spec.versions: the schemas change");
}

const showMade = ({ action, object }: ObjectChange): void => print(oneLine(`${action} ${object}`));

async function writeKubeconfigs(
  folder: string,
  { member, standalone }: Installation,
  store: ApiStore,
  context: KubeContext,
): Promise<void> {
  const cluster = createCluster(store, { manager: "wakeline-cli" });
  const identities = identitiesOf(member, standalone !== undefined);
  const { name } = member;
  for (const [subfolder, part] of Object.entries(KUBECONFIG_FOLDERS)) {
    const path = join(folder, subfolder, name, "kubeconfig");
    const text = formatYaml(await accountKubeconfig(cluster, context, name, identities[part].account));
    await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    // Remove the file first, because overwriting it would keep its old mode.
    await rm(path, { force: true });
    await writeFile(path, text, { mode: 0o600 });
    print(oneLine(`wrote ${path}`));
  }
}

async function awaitDoctor(member: Member, store: ApiStore, flags: Flags, timeoutMs: number): Promise<void> {
  const deadline = Date.now() + timeoutMs;
  for (let said = ""; ; await sleep(RECHECK_MS)) {
    const checks = await examine(member, () => store, flags);
    const failing = checks
      .filter(hasFailed)
      .map(({ check }) => check)
      .join(", ");
    if (!failing || Date.now() > deadline) {
      printChecks(member.name, checks);
      if (failing) throw new Error(`everything is applied, but doctor still fails: ${failing}`);
      return;
    }
    if (failing !== said) tell(`waiting for: ${failing}`);
    said = failing;
  }
}

async function joinOne(options: Options): Promise<void> {
  const { takeOver, dryRun, timeout } = options;
  if (!durationSchema.safeParse(timeout).success)
    throw new UsageError("--timeout must be a duration such as 30s or 10m");
  const reader = (): Reader => createCluster(openAsKubectl(options).store, { manager: "wakeline-cli" });
  const keepsChoices = options.repair ?? options.all;
  const installation = await installationOf(
    keepsChoices ? await asInstalled(options, reader()) : await withInstalledDefaults(options, reader),
  );
  const { member, objects, standalone } = installation;
  const { store, context } = openAsKubectl(options);
  tell(`${member.name}: using the context ${context.name}`);
  const onHub = await hubStepsFor(installation, store, options);
  const onChange = dryRun ? showPlanned : showMade;
  const { length } = await joinCluster(store, { member, modules, objects, standalone, takeOver, dryRun, onChange });
  tell(`${member.name}: ${length} ${length === 1 ? "object" : "objects"} ${dryRun ? "would change" : "changed"}`);
  await onHub.finish();
  if (dryRun) return;
  if (options.writeKubeconfigs) await writeKubeconfigs(options.writeKubeconfigs, installation, store, context);
  const flags = { fleet: options.fleet, config: options.config, kubeconfig: options.kubeconfig, context: context.name };
  if (options.wait) await awaitDoctor(member, store, flags, durationMs(timeout));
  if (options.wait) await onHub.awaitCall(durationMs(timeout));
}

export const runJoin = (options: Options): Promise<void> =>
  options.all ? joinAll(options, joinOne) : joinOne(options);
