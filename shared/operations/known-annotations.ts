/**
 * By heading, what each annotation, label and finalizer means. Names are without `wakeline.dev/`, and those that share a
 * meaning share a key. The manual's page is made from this, and a test compares it with the source.
 */
export const ANNOTATIONS: Record<string, Record<string, string>> = {
  "You write on any object": {
    paused: '`"true"`: wakeline writes nothing to it, or for it.',
  },
  "You write on an object of a Stack": {
    apply: "`once`: it is created, and never updated. Another value is refused.",
    replace: '`"true"`: it may be deleted and created again, to change an immutable field.',
    prune: "`disabled`: it is never pruned.",
    overwrite: '`"true"`: a Secret\'s live values may be replaced when it is adopted.',
    health: "`ignore`: it counts as healthy once it exists. Another value is refused.",
  },
  "You write on a workload": {
    release: "The label, with the value `batched`: each new template is released in batches.",
    batches:
      "Required with that label. Rising counts or percentages, each the total that is updated once the batch is done. Percentages round up.",
    "batch-soak":
      "How long a batch must stay ready. `manual` waits for a person, after the last batch too. Default `0s`.",
    "batch-timeout": "A batch that is not ready by then halts the release. Default `10m`.",
    "batch-gates": "Gates of its namespace, with commas between.",
    "batch-on-failure": "`halt` (the default) or `abort`, after a failed gate or a batch that is not ready in time.",
    "batch-route":
      "HTTPRoutes or GRPCRoutes of its namespace, with commas between. With it, a batch may have as many pods as the one before.",
    "batch-traffic": "Required with a route. A whole percentage for each batch, none below the one before.",
    "batch-preview": "`HEADER=VALUE`. Such requests reach the new pods, at any share.",
    "batch-settle":
      "How long the gateway's proxies may lag behind its status. Raise it for a cloud load balancer. Default `10s`.",
    reload:
      '`"true"` follows all ConfigMaps and Secrets that the pods use. A list such as `"settings, secret/db"` follows those, used or not; a bare name means both kinds. `"false"` is off. It may stand on the pod template.',
    restart: "`never`: Restarts skip it.",
  },
  "You write to give an order": {
    approve: "On a FleetRollout, `<revision>/<wave>` or `<revision>/all`: approves that wave, or all.",
    "end-soak, skip-gates": "On a FleetRollout, `<revision>/<wave>`: ends that wave's soak, or overrides its gates.",
    abort: 'On a FleetRollout, `<revision>`. On a BatchRelease, `"true"`.',
    undo: "On a FleetRollout, `<revision>/<kept revision>`.",
    refresh: "A new value has a Source poll now, or a Stack render its chart again.",
  },
  "wakeline writes on any object": {
    "applied, wake-at, failing-since":
      "A digest of what was applied, when to requeue, and since when it fails. Each ends in `.<controller>` where an object has several controllers.",
    "observed-generation": "The generation that was last reconciled.",
    "fleet-revision": "The revision of the fleet file under which it was written.",
    record: "The prefix of annotations that must outlast the status. A change of one causes no reconcile.",
    "record.repairs": "JSON: `count`, `at`, `wanted` and `what` for each object that has lately been repaired.",
    "record.news": "Its notifications, as JSON: `open`, `told`, `alarm`, `outbox`, `claimedUntil` and `retryAt`.",
    "unsent, record.envelope": "The label and annotation of a Lease that holds a copy of an object's `record.news`.",
    "record.refreshed": "The value of `refresh` that the status has answered.",
  },
  "wakeline writes for Stacks and Sources": {
    "stack, stack-namespace": "Labels: the Stack that owns the object.",
    "record.history":
      "A Stack's JSON: `of`, `install` (`content`, `done`); `change` (`number`, `content`, `secrets`, `isRollback`, `reached`, `hasFailed`); `runs`, the digests of finished runs; and `holdings` (`places`, and `ids`, a digest of each object's key).",
    "config-digest":
      "On a pod template: a digest of its ConfigMaps and Secrets. An unkeyed one over a Secret is of an earlier release, and stays until the next change.",
    "run-digest":
      "On a Job or hook: a digest of its content. A hook's ends in the number of its change and its step. One without those is of an earlier release, and stays until the next change.",
    "copy-of": "On the copy of a ConfigMap or Secret that a batched workload uses.",
    "awaits-stack": "On a Restart that its Stack has yet to record.",
    "delete-objects": "A Stack's finalizer.",
    "delete-hooks-of": "On the Secret `<stack>.delete-hooks`, which has gzipped YAML.",
    "rendered-for, rendered-index": "On the Secrets that keep what Helm and Kustomize have made.",
    "package-release": "On the sources that `package stack` prints: which release each belongs to.",
    "content-of": "The label of a Source's Secrets.",
    "content-index":
      "On the Secret `<name>.content`, JSON: `revision`, `commit`, `content` (its bundle's digest), `parts`, `asked` and `pin`. Parts from `ee38eb6` hold gzipped YAML.",
    pin: "On a Source, `<time> <version>`: what `deploy --source` has chosen.",
  },
  "wakeline writes for rollouts": {
    "record.rollout":
      "A FleetRollout's JSON: `of`, `revision`, `completedRevision`, `abandoned`, `abandonReason`, `history`, `orders`, `shortForms`, `terms`, `plan`, `opened`, `passed`, `approved`, `gatesSkippedThrough`, `skipsWindows` and `soakEnded`. Where the status says otherwise, the record counts.",
    order: "`order.<id>` is a command's order, as JSON in the form of `status.orders[]`.",
    "hold-until, deploying": "Set while `deploy` applies its files. The second is `<until> <id>`.",
    "delete-revisions":
      "A FleetRollout's finalizer. It deletes the stored revisions, unless you give `--cascade=orphan`.",
    "revision-of": "The label of its Secrets in the hub.",
    "rollout, revision": "The label and annotation of its objects in a member.",
    "created-by": "`<rollout> <key>`, on an object that it created there.",
    "stack-count, bundle-of": "An annotation of its Stacks, and the label of their bundles.",
    placement:
      "On a rollout's Stack, JSON: its cluster's `labels`, and the selectors of the `rollout` and its `waves`.",
    rollback: "On what a rollback writes.",
    "left-behind": "On an object that has left the rollout. A Stack's selector no longer reads it.",
    "stored-revision, part-count, packaged-for, rolled-out-revision": "Written by earlier releases.",
    "mailbox-of": "The label of a mailbox's namespace, Lease and Assignments.",
    "assignment, offered-at":
      "The label of an Assignment and its bundles, and its annotation while the member may take it.",
    entry: "On a mailbox's Lease: the member's entry in the fleet file, as JSON.",
  },
  "wakeline writes for releases and sizing": {
    "record.release":
      "A BatchRelease's JSON: `ending` and `of`, or `batchStartTime`, `firstLapseTime` and `halted`; `gates` and `traffic`, as in the status; and `stable` (`revision`, `of`).",
    "record.traffic":
      "JSON. On a Service: `release`, `version`, `revision` and `owners`. On a route: `entries`, `changes` and `owners`.",
    "canary-for": "The label of a canary Service.",
    unreleased: "On a labelled workload whose release was deleted.",
    "released-template, aborted-template, record.stopped-template":
      "Digests of the pod template that it last came to rest with, that was aborted, and with which it halted.",
    "earlier-templates": "Up to ten digests with commas between, oldest first.",
    "resized-at": "On a pod: when it was resized in place.",
    "refused-size": "On a pod, JSON: by container, the requests that were too large for its node.",
    evicting:
      "On an autoscaler: the pods about to be evicted, so that two instances cannot spend one budget on different pods.",
    survey:
      "On an autoscaler: its pods' distinct sizes. The forwarder tests each recommendation against them, and invokes the function only if other pods now need an update. Above 32 KiB, each recommendation costs an invocation.",
    "held-by": "On an autoscaler: the window that holds its evictions.",
    "record.recommender":
      "An autoscaler's JSON: `of`, `selector`, `isHandingOver`, and 8 days of OOM `kills` with `container`, `pod`, `at` and `requestBytes`.",
  },
  "wakeline writes for restarts and configuration": {
    "restarted-at": "On a pod template: the creation time of the Restart that rolled it.",
    "restart-claim": "On a disruption budget: the workload that rolls under it, across all Restarts.",
    "record.run":
      "A Restart's JSON: `of`, `restartedAt`, and once it is over `end` with `time`, `phase`, `progress`, `reason` and `message`, and `isInHistory`.",
    "record.fleet-run": "A FleetRestart's JSON: `of`, `opened`, `passed`, `isProven` and `end`.",
    "fleet-restart, restart-series": "Labels of a FleetRestart's Restarts.",
    "restart-cause, keeps-windows, skips-windows, suspended":
      "On a run: what caused it, how windows bear on it, and that its schedule is suspended.",
    "restart-history":
      "The label of the history's ConfigMaps. Each key of `binaryData` is one run as gzipped JSON: `run`, `cause` and `lines`.",
    "record.asked": "With `.<digest of a writer>`, on a Reload: what that writer last asked it to check.",
    "reload-ticket": "The label of a Reload that waits for its turn or has it.",
    "reload-change, reload-causes": "On a Reload's Restarts, which also have the label `reload`.",
    "reload-turns": "On the Lease `wakeline-reloads`: a JSON list of `namespace`, `name`, `ticket` and `isNew`.",
    "layered-config, content-digest": "On a LayeredConfig's output: whose it is, and a digest of its content.",
    "restart-owed": "Set in the same write as the output, so that a crash loses no restart.",
    "requested-at": "On its Restart: the time from which the cooldown counts.",
    unpinned: "On an output that was merged without pins, and stays so until the next edit.",
  },
  "wakeline writes for its installation": {
    "standalone, fleet-digest": "The label of a standalone installation's objects, and an annotation of its pod.",
    "resync-requested-at": "Set by `wakeline resync`.",
    "ping, pong": "On the forwarder's Lease, for the round trip of `doctor`.",
    probe: "The label of the Event whose dry run shows that the API server reaches `admit`.",
    "package, part": "The label of Config Connector's package, and the part that a ConfigMap holds.",
    "crds-digest": "On a ConfigConnector, so that its CRDs are loaded only when they change.",
  },
  "wakeline writes for your own controllers": {
    "controller, parent":
      "Labels of a child. The second is a digest of the parent's key. A child that is kept has the annotation `parent` in place of an owner reference.",
    child: "A child's own key.",
    children: "A subject's finalizer.",
    "record.kinds": "With `.<controller>`: the kinds of a subject's children.",
    "record.failure": "With `.<controller>`, JSON: `state`, `reason` and `message`.",
    "record.churn": "With `.<controller>`, JSON: `cause`, `output`, `count`, `at` and `what`.",
    "record.followed": "With `.<controller>`: `true`.",
  },
};
