import { createHash } from "node:crypto";
import * as z from "zod";
import { InputError } from "../../../core/values/errors.ts";
import { Expiring } from "../../../core/values/expiring.ts";
import { type Json, parseJson } from "../../../core/values/json.ts";
import { remoteFailure, succeeded } from "../../../sdk/answers.ts";
import type { OutsideRequest, OutsideResponse } from "../../../sdk/outside.ts";
import type { Login } from "../credentials.ts";
import type { Access } from "../remote.ts";
import { DIGEST, type Repository, urlOf } from "./reference.ts";
import { answerChallenge } from "./tokens.ts";

// A client for one repository, by the OCI distribution specification.

export const MEDIA_TYPES = {
  manifest: "application/vnd.oci.image.manifest.v1+json",
  index: "application/vnd.oci.image.index.v1+json",
  fluxConfig: "application/vnd.cncf.flux.config.v1+json",
  fluxContent: "application/vnd.cncf.flux.content.v1.tar+gzip",
};
export const REVISION_ANNOTATION = "org.opencontainers.image.revision";

const ACCEPT = [MEDIA_TYPES.manifest, MEDIA_TYPES.index, "application/vnd.docker.distribution.manifest.v2+json"].join();
/** The size of manifest that the specification asks every registry to accept. */
const DOCUMENT_LIMIT_BYTES = 4 * 2 ** 20;
const MOST_TAGS = 100_000;
const MOST_TAG_PAGES = 200;
const MOST_REFERRER_PAGES = 20;
/** Statuses that mean "no referrers API". The specification says 404, but GHCR redirects to its web site with 303. */
const NO_SUCH_API = [303, 400, 404, 405, 406, 501];

const annotations = z.record(z.string(), z.string()).nullish();
const descriptorSchema = z.object({
  mediaType: z.string().default(""),
  digest: z.string().regex(DIGEST),
  size: z.int().min(0),
  artifactType: z.string().optional(),
  annotations,
});
export type Descriptor = z.infer<typeof descriptorSchema>;

const manifestSchema = z.object({
  config: z.object({ mediaType: z.string() }).optional(),
  layers: z.array(descriptorSchema).nullish(),
  manifests: z.array(descriptorSchema).nullish(),
  annotations,
});
export type OciManifest = z.infer<typeof manifestSchema> & { digest: string };

const tagsSchema = z.object({ tags: z.array(z.string()).nullish() });

export const digestOf = (bytes: Uint8Array): string => `sha256:${createHash("sha256").update(bytes).digest("hex")}`;

export type RegistryOptions = {
  repository: Repository;
  insecure?: boolean;
  login?: Login;
  actions: "pull" | "pull,push";
  request: Access["request"];
};

type Call = Partial<Omit<OutsideRequest, "url" | "hosts" | "credentials">>;

const jsonOf = ({ body }: OutsideResponse): Json | undefined => parseJson(body.toString());

/** The query of the next page's link. The path is ignored, so that the next page cannot be another repository's. */
const nextPageOf = ({ headers }: OutsideResponse): string | undefined =>
  /<[^>?]*(\?[^>]*)>\s*;\s*rel="?next/.exec(headers.link ?? "")?.[1];

/** Cached tokens, by repository and login. The registry answers an expired one with a challenge, which renews it. */
const authorizations = new Expiring<string>();

export class Registry {
  private readonly base: URL;
  /** The last challenge that was answered. If it comes again, a new token would not help. */
  private answered: string | undefined;

  constructor(private readonly options: RegistryOptions) {
    const { host, path } = options.repository;
    this.base = new URL(`${options.insecure ? "http" : "https"}://${host}/v2/${path}/`);
  }

  async tags(): Promise<string[]> {
    let tags: string[] = [];
    let query = "?n=1000";
    for (let page = 0; page < MOST_TAG_PAGES && tags.length <= MOST_TAGS; page++) {
      const response = succeeded(await this.call(`tags/list${query}`), this.named("the tags"));
      tags = tags.concat(this.parsed(tagsSchema, response, "a list of tags").tags ?? []);
      const next = nextPageOf(response);
      if (!next) return tags;
      query = next;
    }
    throw new InputError(`${this.named("the tags")} exceed the limit of ${MOST_TAGS}, or of ${MOST_TAG_PAGES} pages`);
  }

  /** `reference` is a tag or a digest. The returned digest is computed from the bytes, whatever the registry says. */
  async manifest(reference: string): Promise<OciManifest | undefined> {
    const response = await this.call(`manifests/${reference}`, { headers: { accept: ACCEPT } });
    if (response.status === 404) return undefined;
    succeeded(response, this.named(reference));
    const claimed = DIGEST.test(reference) ? reference : response.headers["docker-content-digest"];
    if (claimed?.startsWith("sha256:")) this.checkDigest(response.body, claimed);
    return { ...this.parsed(manifestSchema, response, "a manifest"), digest: digestOf(response.body) };
  }

  /** The digest that the registry claims for a reference. It uses HEAD, which Docker Hub does not count as a pull. */
  async claimedDigest(reference: string): Promise<string | undefined> {
    const response = await this.call(`manifests/${reference}`, { method: "HEAD", headers: { accept: ACCEPT } });
    // Throw only if throttled. After any other refusal a GET follows, since only its body has the registry's reason.
    if (response.retryAfterMs !== undefined) succeeded(response, this.named(reference));
    const claimed = DIGEST.test(reference) ? reference : (response.headers["docker-content-digest"] ?? "");
    return response.status === 200 && DIGEST.test(claimed) ? claimed : undefined;
  }

  /**
   * Yields lists of the manifests that name `digest` as their subject. A registry without the referrers API keeps them
   * under a tag, and may refuse the API with any status. An unexpected refusal is thrown after the tag's list, so a
   * caller sees it only if it found nothing there.
   */
  async *referrers(digest: string): AsyncGenerator<Descriptor[]> {
    const [path, headers] = [`referrers/${digest}`, { accept: MEDIA_TYPES.index }];
    let response = await this.call(path, { headers, followsNoRedirect: true });
    if ([301, 302, 307, 308].includes(response.status)) response = await this.call(path, { headers });
    if (manifestSchema.safeParse(jsonOf(response)).data === undefined || response.status !== 200) {
      yield (await this.manifest(digest.replace(":", "-")))?.manifests ?? [];
      if (NO_SUCH_API.includes(response.status)) return;
    }
    let listed: Descriptor[] = [];
    for (let page = 1; ; page++) {
      succeeded(response, this.named("the signatures"));
      listed = listed.concat(this.parsed(manifestSchema, response, "a list of referrers").manifests ?? []);
      const next = nextPageOf(response);
      if (!next || page === MOST_REFERRER_PAGES) break;
      response = await this.call(path + next, { headers });
    }
    yield listed;
  }

  async blob({ digest }: Descriptor, maxBytes: number): Promise<Buffer> {
    const { body } = succeeded(
      await this.call(`blobs/${digest}`, { maxBytes, isBlob: true }),
      this.named(`the blob ${digest}`),
    );
    this.checkDigest(body, digest);
    return body;
  }

  async putBlob(body: Uint8Array, timeoutMs: number): Promise<void> {
    const digest = digestOf(body);
    if ((await this.call(`blobs/${digest}`, { method: "HEAD" }).catch(() => undefined))?.status === 200) return;
    const opened = succeeded(await this.call("blobs/uploads/", { method: "POST" }), this.named("an upload"));
    const target = new URL(opened.headers.location ?? "", opened.url);
    target.search += `${target.search ? "&" : ""}digest=${encodeURIComponent(digest)}`;
    const headers = { "content-type": "application/octet-stream" };
    succeeded(await this.call(target.href, { method: "PUT", headers, body, timeoutMs }), this.named("an upload"));
  }

  async putManifest(tag: string, body: Uint8Array): Promise<void> {
    const headers = { "content-type": MEDIA_TYPES.manifest };
    succeeded(await this.call(`manifests/${tag}`, { method: "PUT", headers, body }), this.named(`the tag ${tag}`));
  }

  private named = (what: string): string => `${what} of ${this.options.repository.path}`;

  private parsed<T>(schema: z.ZodType<T>, response: OutsideResponse, what: string): T {
    const { data } = schema.safeParse(jsonOf(response));
    if (data === undefined) throw remoteFailure("FetchFailed", `the answer of ${this.base.host} is not ${what}`);
    return data;
  }

  private checkDigest(bytes: Uint8Array, wanted: string): void {
    if (digestOf(bytes) === wanted) return;
    throw remoteFailure("DigestMismatch", `what ${this.base.host} sent as ${wanted} has the digest ${digestOf(bytes)}`);
  }

  private async call(path: string, call: Call = {}): Promise<OutsideResponse> {
    const url = new URL(path, this.base);
    const { login, repository, actions, request } = this.options;
    const send = (authorization: string | undefined): Promise<OutsideResponse> => {
      const credentials = authorization && url.origin === this.base.origin ? { authorization } : undefined;
      return request({
        url: url.href,
        maxBytes: DOCUMENT_LIMIT_BYTES,
        credentials,
        secrets: [login?.password ?? ""],
        ...call,
      });
    };
    const key = digestOf(Buffer.from(JSON.stringify([this.base.href, actions, login])));
    const held = authorizations.get(key);
    const response = await send(held);
    // Answer only the registry's own challenge. A host that it redirected to must not decide where the password goes.
    if (response.status !== 401 || new URL(response.url).origin !== this.base.origin) return response;
    const challenge = response.headers["www-authenticate"] ?? "";
    if (held && challenge === this.answered) return response;
    authorizations.forget(key);
    this.answered = challenge;
    const challenged = { base: this.base, path: repository.path, actions, login, request };
    const grant = await answerChallenge(challenge, challenged);
    const granted = grant && authorizations.set(key, grant.authorization, grant.forMs);
    return granted && granted !== held ? send(granted) : response;
  }
}

export async function openRegistry(
  repository: Repository,
  insecure: boolean | undefined,
  access: Access,
): Promise<Registry> {
  const login = await access.loginFor?.(urlOf(repository, insecure), true);
  return new Registry({ repository, insecure, login, actions: "pull", request: access.request });
}
