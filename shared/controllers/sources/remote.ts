import type { Requester } from "../../sdk/outside.ts";
import type { Login } from "./credentials.ts";

/** Files by path. A path has no `.` or `..`, and no slash at either end. */
export type Files = Map<string, Uint8Array>;

/** How registries and Helm repositories are reached. */
export type Access = {
  /** Refuses a host that is not allowed. */
  request: Requester;
  /** The login for the repository at this URL. For a registry, the URL has the scheme that is used to reach it. */
  loginFor?: (repository: URL, isRegistry?: boolean) => Promise<Login | undefined>;
  /** Whether the registry of a chart's dependency is reached by plain HTTP. */
  isInsecure?: (host: string) => boolean | undefined;
};

/** What an earlier poll with the same spec and Secrets found. It need not be verified again. */
export type Known = { revision: string; etag?: string };

/** A reference that has been resolved and verified. The content is fetched only if it is new. */
export type Resolved = Known & {
  /** The commit that an artifact says it was made from. */
  commit?: () => Promise<string | undefined>;
  files: () => Promise<Files>;
};
