import { type Glossary, sectionsOf } from "./glossary.ts";
import { page } from "./markdown.ts";

/** The reasons of conditions and events. A test compares them with the source. */
export const REASONS: Glossary = {
  "Any kind": {
    Progressing: "It is at work. The message names what it waits for.",
    Releasing: "A workload's release in batches has not ended.",
    Paused: "It, its cluster or an object that it would write is paused.",
    Contested: "Another writer keeps undoing a field, so repairs slow down.",
    "InvalidSpec, InvalidInput": "The message has the place and the cause. Nothing is written until it changes.",
    Forbidden: "A right is missing, or an object is beyond a Stack's rights.",
    WriteRefused: "The API server refused a write. It is retried.",
    NotOurs: "An object of that name belongs to someone else.",
    Unfinished: "The work did not fit in one reconcile, and goes on in the next.",
    Deleting: "It is being deleted, and its hooks or clean-up have not ended.",
    LeftBehind: "An event in `default`: a namespace was deleted, and these objects outside it remain.",
    FleetFileOutdated: "This instance holds an older fleet file than the object was written under. It is retried.",
    KeyUnusable: "The Secret with the key for digests cannot be used.",
    NotInHub: "What spans clusters must be in `wakeline-system` of the hub.",
    NoClusters: "It selects no cluster.",
    InternalError: "An error that wakeline did not expect. It is retried.",
  },
  Source: {
    Fetched: "Ready. The latest poll succeeded.",
    KeptHigherVersion: "The version in force is no longer listed, and a range never moves down by itself.",
    HostNotAllowed: "The host is not in `sourceHosts`. Retried with backoff.",
    "HostUnreachable, FetchFailed": "No answer, or a wrong one. Retried with backoff.",
    "Unauthorized, NoIdentity":
      "The login was refused, the SSH host's key is unknown, or the function has no Google token. Retried with backoff.",
    NotFound: "No such tag, branch or commit, or no tag in the range. Retried with backoff.",
    "DigestMismatch, VerificationFailed":
      "The bytes do not fit their digest, or no key has signed it. Retried with backoff.",
    TooLarge:
      "It is over a limit. As with `InvalidInput`, that version is not downloaded again until the spec or its Secrets change.",
  },
  Stack: {
    RolledOut: "Ready. Everything is applied and healthy.",
    DependencyNotReady: "A change waits for another Stack. Nothing new is written.",
    DependencyCycle: "Its `dependsOn` leads back to itself. Nothing is written.",
    MixedRevisions: "Only some of its ConfigMaps or Secrets have the new package or revision yet. Nothing is written.",
    AwaitingOtherStacks:
      "To take or prune an object, it must know what the other Stacks of its rollout want. All else is written.",
    RolloutFailed: "An object has failed, such as a Job or a release. Later stages are not written.",
    SecretDiffers: "An adoption would change a Secret's live value. Nothing is written.",
    KindNotServed: "A CRD is missing. Nothing is written until it arrives.",
    RenderFailed:
      "A template or value is wrong. The message has the entry, cluster, file and line. Nothing is changed or repaired until it is fixed.",
    RenderUnavailable: "Helm or Kustomize could not be run, or gave no result in time.",
    ApplyFailed:
      "The API server refused an object, and it is retried. If the dry run saw that, nothing is written. Otherwise the rest of the stage is, but no workload after a refused CRD, Namespace, role, ConfigMap or Secret.",
    PruneFailed: "An object could not be deleted, and stays in the inventory.",
    HealthCheck: "One of its `healthChecks` does not pass.",
  },
  FleetRollout: {
    Complete:
      "Ready. The revision has passed every wave, no more clusters lag than are tolerated, and none has drifted or degraded.",
    "Soaking, AwaitingApproval": "The next wave waits for time to pass, or for `rollout promote`.",
    Halted: "Too many clusters have failed. No further cluster begins.",
    "RollingBack, RolledBack":
      "The clusters are returning, or have returned, to an earlier revision. The latest stays out.",
    CatchingUp: "The waves are done, but more clusters lag than are tolerated.",
    Drifted: "A cluster's copy was edited or deleted.",
    Degraded: "A cluster that was ready no longer is.",
    RevisionLost: "The Secrets that stored a revision are gone.",
    Answered: "Of an Assignment: the cluster that dials out has answered it.",
  },
  BatchRelease: {
    "BatchReady, Promoted": "Ready. The release has done all that its spec asks.",
    "BatchNotReady, Measuring, Soaking, Resuming": "It is at work. The message gives the unmet rule.",
    "AwaitingPromotion, BatchTimedOut, GateFailed, RolledBack": "It waits for a person.",
    "WorkloadNotFound, WorkloadClaimed, WorkloadPaused, AwaitingRollback":
      "It waits for the workload. A claimed one has another release.",
    "UnsupportedWorkload, StableRevisionLost": "It cannot go on.",
    "Aborted, Abandoned": "It ended without promoting.",
    "MovingTraffic, TrafficStuck": "It waits for the gateway, or has waited longer than `batch-timeout`.",
    "RouteNotFound, RouteRefused": "The namespace has no route of that name, or a gateway has refused it.",
    RouteUnusable:
      "The route has no gateway, no room for more rules or back ends, or no Service that selects both the stable and the new pods. Or that Service also selects another workload's pods, the canary's name is taken, a BackendTLSPolicy names the Service and not the canary, or an object is paused.",
    "ReleaseCreated, ReleaseStarted, ReleaseAborted": "Events for those steps.",
    HoldMissed: "A template got in without being held. The pods that were left are held now.",
  },
  Gate: {
    Valid: "Ready. It can be used. Its measurements are in the status of the release or rollout.",
    NoPrometheus: "The fleet file gives the cluster no `prometheus`.",
    QueryFailed: "Prometheus refused a query, or its answer cannot be used.",
  },
  "Restart and FleetRestart": {
    Succeeded: "Ready. Every workload is back.",
    "Restarting, Waiting": "A workload is rolling, or waits for its turn, a budget or a window.",
    "WorkloadFailed, LeftOut": "The named workloads did not come back, or could not be restarted.",
    NoWorkloads: "The selector matches nothing.",
  },
  RestartSchedule: {
    "Scheduled, Suspended": "It waits for its next run, or starts none.",
    NeverDue: "The schedule names no real day, such as `0 0 30 2 *`.",
    NoTimeZone: "It is in `Local` time, and the cluster has no `timeZone`.",
    "RunStarted, RunSkipped": "A run has begun, or a Deny window outlasted its `startingDeadline`.",
    "RunFailed, RunMissed":
      "The last run failed or was missed. This lasts until a run succeeds, and fails no Stack or rollout.",
  },
  Reload: {
    Current: "Ready. The pods have the present content.",
    "Settling, Queued, Waiting, Restarting": "The restart is on its way.",
    Blocked: "A Restart would skip the workload, or its pods need an object that is missing. The change is kept.",
    InvalidAnnotation: "Nothing restarts until the workload's annotation is fixed. The workload gets an event.",
    RestartFailed: "The pods did not come back. It is tried again at the next change, or when you delete the Restart.",
    RestartsOff: "The module `restarts` is off in this cluster.",
    Reloading: "An event on the workload, which names the objects that changed.",
    KeyReplaced: "An event: the key of the digests is new, so the present content counts as unchanged.",
  },
  LayeredConfig: {
    Merged: "Ready. The output is current.",
    InvalidLayer:
      "A layer is broken or the base is missing. The message has the ConfigMap, key and line. The last good output stays, and nothing new restarts.",
    "OutputConflict, OutputPaused": "The output is someone else's or matches `dropIns`; or it is paused.",
    "RestartOwed, Restarting": "The consumers have yet to restart, or are restarting.",
    RestartFailed:
      "`Ready` stays True, but a rollout's wave waits until you delete the Restart or the next change restarts again.",
    RestartsOff: "It has a `restart`, and the module `restarts` is off.",
  },
  VerticalPodAutoscaler: {
    TooLittleData: "Prometheus has less than 8 hours of the container's usage.",
    Autoscaled: "A HorizontalPodAutoscaler scales on that resource, so the two would work against each other.",
    NothingControlled: "The policies switch everything off.",
    TargetNotFound: "The workload is missing. The last recommendation stays.",
    AnotherRecommender:
      "Another recommender writes the status, so wakeline leaves it alone until that has been quiet for an hour.",
    "InPlaceResizedByVPA, EvictedByVPA": "Events on a pod.",
    "EvictedPod, EvictionBlocked, EvictionHeld, EvictionRefused":
      "Events: a pod was evicted, or a disruption budget, a window or the API server prevented that.",
    "ReplacementNotSized, ReplacementRefused":
      "Warnings: no pod is evicted, since its replacement would be unsized or refused.",
    "ResizeRefused, ResizeInfeasible": "Warnings: the API server or the node would not resize a pod.",
  },
  BrokerCell: {
    "DeploymentUnavailable, EndpointsUnavailable":
      "A part's Deployment is not available, or the Service has no endpoint.",
    "BrokerTargetsConfigFailed, IngressDeploymentFailed, IngressServiceFailed, FanoutDeploymentFailed, RetryDeploymentFailed, HorizontalPodAutoscalerFailed":
      "That write was refused. Later parts are skipped, and it is retried.",
    "BrokerCellReconciled, BrokerCellGarbageCollected":
      "Events: the cell is current, or was deleted since it has no Broker left.",
  },
  "Config Connector": {
    "UpToDate, UpdateFailed": "Events: everything is applied, or `status.errors` says what is not.",
  },
  "Your own kinds": {
    Ready: "Every child is applied and ready.",
    "InvalidSpec, InvalidInput":
      "The spec does not fit the schema, or `reconcile` threw an `InputError`. Tried again on a change.",
    ControllerError: "It threw anything else but a `PassFailure`, which gives its own reason. Retried with backoff.",
    InvalidOutput:
      "A child is of an undeclared kind, in another namespace or given twice; or the status is wrong. Retried with backoff.",
    ChildConflict: "An object of that name exists, and is not this subject's child. Retried with backoff.",
    WriteRefused: "The API server refused a child. If one is invalid, none is changed. Retried with backoff.",
    PruneFailed: "A paused child holds up a deletion, or the rights over a former kind are gone. Retried with backoff.",
    ChildFailed: "A child has failed, as a Job may. Tried again on a change.",
    UnstableOutput:
      "The named field changed in 10 reconciles in a row, with the same subject and inputs. Tried again after 4 s, doubling to 10 minutes.",
  },
};

export const reasonsPage = (): string =>
  page(
    "Reasons",
    "The reason of a condition or an event is for programs, and its message for people. `Stalled` beside `Ready` marks a failure that waiting will not fix.",
    ...sectionsOf(REASONS, "Reason"),
  );
