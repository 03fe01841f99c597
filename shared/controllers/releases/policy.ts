import { kinds } from "../../core/objects/resources.ts";
import { type JsonObject, stringify } from "../../core/values/json.ts";
import {
  BATCH_ROUTE,
  BATCHED,
  HOLD_ANNOTATIONS,
  PARKED,
  RELEASE_CONTROL,
  RELEASE_HOLD,
  RELEASE_LABEL,
  RELEASES_MANAGER,
  SAVED_STRATEGY,
  STABLE_REVISION,
  TEMPLATE_HASH,
  UNRELEASED,
} from "./names.ts";
import { KEEP_ALL_ORDINALS, RELEASED_KINDS } from "./workloads/fields.ts";

// A ValidatingAdmissionPolicy, in CEL, that protects a release's hold on a workload. It runs after the webhook has
// changed the update, so it must accept whatever `admitWorkload` returns. It refuses only updates that got through
// while the webhook was unavailable.

const text = (value: string): string => JSON.stringify(value);

const annotation = (object: string, name: string): string =>
  `${object}.metadata.?annotations[?${text(name)}].orValue('')`;
const label = (object: string, name: string): string => `${object}.metadata.?labels[?${text(name)}].orValue('')`;
const isBatched = (object: string): string => `${label(object, RELEASE_LABEL)} == ${text(BATCHED[RELEASE_LABEL])}`;
const isKept = (read: typeof label, name: string): string =>
  `${read("oldObject", name)} in ['', ${read("object", name)}]`;

/** Use `dyn`, because the kinds have different fields and the server's type check would warn about them. */
const [OLD, NEW] = ["dyn(oldObject)", "dyn(object)"];

const isPaused = (object: string): string => `${object}.?spec.?paused.orValue(false) == true`;
const strategyType = (object: string): string =>
  `(variables.isDeployment ? ${object}.?spec.?strategy.?type : ${object}.?spec.?updateStrategy.?type).orValue('')`;
const partition = (object: string): string =>
  `dyn((variables.isCloneSet ? ${object}.?spec.?updateStrategy.?partition : ${object}.?spec.?updateStrategy.?rollingUpdate.?partition).orValue(0))`;

/** Compares a part of the templates. Like `templateOf`, it treats null as missing, and ignores `pod-template-hash`. */
function isSameInTemplate(path: string): string {
  const [before, after] = [OLD, NEW].map((object) => `dyn(${object}.?spec.?template.${path}.orValue({}))`);
  const within = (one: string, other: string): string =>
    `(${one} == null || ${one}.all(key, ${one}[key] == null || key == ${text(TEMPLATE_HASH)} || (${other} != null && key in ${other} && ${one}[key] == ${other}[key])))`;
  return `[[${before}, ${after}]].all(pair, ${within("pair[0]", "pair[1]")} && ${within("pair[1]", "pair[0]")})`;
}

const nulls = (names: string[]): JsonObject => Object.fromEntries(names.map((name) => [name, null]));

const FREED_METADATA = stringify({
  labels: nulls([RELEASE_LABEL, STABLE_REVISION, PARKED]),
  annotations: nulls(HOLD_ANNOTATIONS),
});

/** The match goes into a command that people paste, so the pattern allows no character that a shell would act on. */
const SAVED_ROLLING_UPDATE = ',"rollingUpdate":[{][a-zA-Z0-9%":,]*[}]';

const VARIABLES = {
  isDeployment: `request.kind.kind == ${text(kinds.Deployment.kind)}`,
  isCloneSet: `request.kind.kind == ${text(kinds.CloneSet.kind)}`,
  saved: annotation("oldObject", SAVED_STRATEGY),
  isClaimed: `${annotation("oldObject", RELEASE_CONTROL)} != ''`,
  // A release that was written by hand does not hold new templates. Its author must do that.
  isHeldForBatches: `(${isBatched("oldObject")} || ${isBatched("object")} || variables.isClaimed) && ${annotation("oldObject", RELEASE_HOLD)} != ''`,
  isHeld: "variables.isClaimed || variables.isHeldForBatches",
  oldType: strategyType(OLD),
  newType: strategyType(NEW),
  oldPartition: partition(OLD),
  newPartition: partition(NEW),
  isClosed: `variables.isDeployment ? ${isPaused(NEW)} && (variables.saved == '' || !variables.isHeld || ${annotation("object", SAVED_STRATEGY)}.matches('"partition":0[,}]')) : variables.newPartition == (variables.isCloneSet ? dyn('100%') : dyn(${KEEP_ALL_ORDINALS}))`,
  keepsAnnotations: [
    isKept(annotation, RELEASE_CONTROL),
    isKept(annotation, RELEASE_HOLD),
    isKept(label, PARKED),
    isKept(label, STABLE_REVISION),
    `(variables.saved == '' || ${annotation("object", SAVED_STRATEGY)} != '')`,
  ].join(" && "),
  keepsPause: `!(${isPaused(OLD)}) || (${isPaused(NEW)} && (variables.newType == variables.oldType || variables.newType == (variables.saved == '' ? 'RollingUpdate' : 'Recreate')))`,
  keepsPartition:
    "variables.newPartition == variables.oldPartition || variables.isClosed || (type(variables.oldPartition) == int && type(variables.newPartition) == int && variables.newPartition > variables.oldPartition)",
  isSameTemplate: ["?spec", "?metadata.?labels", "?metadata.?annotations"].map(isSameInTemplate).join(" && "),
  letsRestGo: `${annotation("oldObject", UNRELEASED)} != '' && !(${isKept(annotation, UNRELEASED)} && (variables.isDeployment ? variables.keepsPause : variables.keepsPartition))`,
  hasPods: `${NEW}.?spec.?replicas.orValue(1) != 0 && ${OLD}.?status.?replicas.orValue(0) != 0`,
  hasNoBatches:
    "variables.newType == 'OnDelete' || (variables.newType == 'Recreate' && variables.oldType == 'Recreate')",
  target:
    "'-n ' + request.namespace + ' ' + request.resource.resource + '.' + request.resource.group + '/' + request.name",
  freedSpec: [
    `variables.isCloneSet ? ${text(stringify({ updateStrategy: { partition: null } }))}`,
    `!variables.isDeployment ? ${text(stringify({ updateStrategy: { rollingUpdate: { partition: 0 } } }))}`,
    `variables.saved == '' ? ${text(stringify({ paused: false }))}`,
    `'{"paused":false,"strategy":{"type":"RollingUpdate"' + variables.saved.find(${text(SAVED_ROLLING_UPDATE)}) + '}}'`,
  ].join(" : "),
};

const AWAY = "wakeline's webhook is away, paused or not called for it";

const UNPIN_FIRST = `Its Services select one revision, so with kubectl alone, first apply their routes again and remove ${TEMPLATE_HASH} from their selectors. `;

const HOW_TO_FREE = [
  `(${annotation("oldObject", BATCH_ROUTE)} == '' ? '' : ${text(UNPIN_FIRST)})`,
  text(
    `Use \`wakeline release promote\` or \`abort\`. With kubectl alone: delete any BatchRelease that you wrote for it, put back the template that every pod is to get (give kubectl --field-manager=${RELEASES_MANAGER}), and run: kubectl patch `,
  ),
  "variables.target",
  text(` --field-manager=${RELEASES_MANAGER} --type=merge -p '{"metadata":${FREED_METADATA},"spec":`),
  "variables.freedSpec",
  text("}'"),
].join(" + ");

const VALIDATIONS = [
  {
    expression:
      "!variables.isHeld || (variables.keepsAnnotations && (variables.isDeployment ? variables.keepsPause : variables.keepsPartition))",
    messageExpression: `${text("a release holds this workload, and this write would lift the hold. ")} + ${HOW_TO_FREE}`,
  },
  {
    expression: "!variables.isHeldForBatches || variables.isSameTemplate || variables.isClosed",
    messageExpression: `${text(`a release holds this workload, and the new template was not held, since ${AWAY}. `)} + ${HOW_TO_FREE}`,
  },
  {
    expression: `variables.isHeld || !(${isBatched("object")}) || (variables.isSameTemplate && !variables.letsRestGo) || !variables.hasPods || variables.hasNoBatches || (variables.isClosed && ${annotation("object", RELEASE_HOLD)} != '')`,
    messageExpression: [
      text(
        `the template would skip its batches, since ${AWAY}. Try again later. To give it to every pod without batches, leave the label ${RELEASE_LABEL} out of your manifest, and first run: kubectl label `,
      ),
      "variables.target",
      text(` ${RELEASE_LABEL}-`),
    ].join(" + "),
  },
];

export const holdPolicy: JsonObject = {
  // Failing closed is safe: unlike a webhook, a policy depends on nothing that can be down.
  failurePolicy: "Fail",
  matchConstraints: {
    // No subresource is named, so updates of `scale` and `status` are not checked.
    resourceRules: RELEASED_KINDS.map(({ group, version, plural }) => ({
      apiGroups: [group],
      apiVersions: [version],
      resources: [plural],
      operations: ["UPDATE"],
    })),
  },
  matchConditions: [
    {
      name: "is-released",
      expression: `${isBatched("object")} || ${isBatched("oldObject")} || ${annotation("oldObject", RELEASE_CONTROL)} != ''`,
    },
    { name: "is-staying", expression: "!has(oldObject.metadata.deletionTimestamp)" },
    {
      name: "is-another-writer",
      expression: `dyn(request).?options.?fieldManager.orValue('') != ${text(RELEASES_MANAGER)}`,
    },
  ],
  variables: Object.entries(VARIABLES).map(([name, expression]) => ({ name, expression })),
  validations: VALIDATIONS.map((validation) => ({ ...validation, reason: "Forbidden" })),
};
