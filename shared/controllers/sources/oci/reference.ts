import { hostSchema } from "../../../core/values/hosts.ts";

export const TAG = /^\w[\w.-]{0,127}$/;
export const DIGEST = /^sha256:[0-9a-f]{64}$/;

const PATH_PART = /^[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*$/;
const DOCKER_HUB = ["docker.io", "index.docker.io"];

export type Repository = { host: string; path: string };

/** Docker Hub's API has a different host name from the one that people write. */
export const apiHostOf = (host: string): string => (DOCKER_HUB.includes(host) ? "registry-1.docker.io" : host);

export const formatRepository = ({ host, path }: Repository): string => `${host}/${path}`;

/** Reads `host/path`, with any `:tag` and `@digest` after it. */
export function parseReference(text: string): (Repository & { tag?: string; digest?: string }) | undefined {
  const [, host = "", path = "", tag, digest] = /^([^/]+)\/([^:@]+)(?::([^@]+))?(?:@(.+))?$/.exec(text) ?? [];
  const isValid =
    text.length <= 512 &&
    hostSchema.safeParse(host).success &&
    path.split("/").every((part) => PATH_PART.test(part)) &&
    (tag === undefined || TAG.test(tag)) &&
    (digest === undefined || DIGEST.test(digest));
  return isValid ? { host: apiHostOf(host.toLowerCase()), path, tag, digest } : undefined;
}

export const parseOciUrl = (url: string): ReturnType<typeof parseReference> =>
  url.startsWith("oci://") ? parseReference(url.slice("oci://".length).replace(/\/$/, "")) : undefined;

export const urlOf = (repository: Repository, insecure?: boolean): URL =>
  new URL(`${insecure ? "http" : "https"}://${formatRepository(repository)}`);
