import type { Failure } from "../../../sdk/contract.ts";

/**
 * Where a workload's requests go, as one reconcile has read it. A canary is a second Service for the new pods, which a
 * release creates beside each of the owner's Services.
 */
export type Flow = {
  /** Whether any route or Service has been changed or created for this release. */
  isBorrowed: boolean;
  /** For each Service that leads to the workload, the revision that it is pinned to: the only one that it selects. */
  pins: (string | undefined)[];
  /** For each of those, the revision that its canary selects. */
  canaries: (string | undefined)[];
  /** Whether any canary exists, and whether each mirrors its Service. */
  hasCanaries: boolean;
  areCanariesCurrent: boolean;
  /** How many new pods are ready endpoints, in the canary that has the fewest. */
  endpoints: number;
  hasRoutes: boolean;
  /** The share that the routes were given. Absent while they are as their owner wrote them. */
  share: number | undefined;
  /** Whether every route still gives that share, in all its rules. */
  isIntact: boolean;
  /** A route or Service is still changed, but no longer leads to the workload or is no longer named by the release. */
  hasStrays: boolean;
  /** Describes a change that the gateway or the endpoints have not picked up yet. */
  unconfirmed: string | undefined;
};

export type Move =
  /** Gives the canaries a share of requests. Without a share, the routes' original rules are restored. */
  | { do: "route"; share: number | undefined }
  /** Makes the owner's Services select one revision. Without a revision, their original selectors are restored. */
  | { do: "pin"; revision: string | undefined }
  /** Makes the canaries select a revision. Without a revision, they are deleted. */
  | { do: "aim"; revision: string | undefined }
  | { do: "free strays" }
  /** Removes the release's remaining annotations from the routes and Services. */
  | { do: "give back" };

/** All that a release knows of a gateway, and all that it may do to one. */
export interface Traffic {
  flow: Flow;
  /** Why no further share may be given. */
  fault: Failure | undefined;
  /** The share that the routes really give now. It is 0 if someone has removed the canaries from them. */
  carried: number;
  /** Changes with each of our writes that moves requests, and when someone undoes one. */
  fingerprint: string;
  /** The names of the owner's Services. */
  services: string[];
  make(move: Move): Promise<void>;
}
