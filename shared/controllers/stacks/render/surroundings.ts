import type { Pass } from "../../../sdk/contract.ts";

/** The parts of a reconcile's context that are needed to render a Stack. */
export type Surroundings = Pick<Pass, "inputs" | "cluster" | "member" | "outside" | "renderer" | "random" | "now"> & {
  /** Set only when the Stack is the one being reconciled. Only then is the output of Helm and Kustomize stored. */
  ownPass?: {
    awaitDependencies: () => Promise<void>;
    /** Set in a preview. It collects warnings that cost too much to look for in every reconcile. */
    doubts?: string[];
  };
};
