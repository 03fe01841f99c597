const ON_DISK_MS = 1000;

/** Long, because on Cloud Run each read of a mounted secret is a billed request to Secret Manager. */
export const LONGEST_FLEET_AGE_MS = 60_000;

/** How long the fleet file is cached before it is read again. Cloud Run sets `K_SERVICE`. */
export const fleetMaxAgeMs = (env: NodeJS.ProcessEnv = {}): number =>
  env.K_SERVICE ? LONGEST_FLEET_AGE_MS : ON_DISK_MS;
