import * as z from "zod";
import { conditionFields } from "../../core/objects/conditions.ts";
import { labelNameErrors } from "../../core/objects/names.ts";
import { objectNameSchema } from "../../core/objects/object.ts";
import { shorten } from "../../core/values/text.ts";
import { durationSchema, parseDurationMs } from "../../core/values/time.ts";
import { parse } from "../../core/values/validation.ts";
import { type Definition, READY_COLUMNS } from "../../sdk/definition.ts";
import { CHART_NAME, CHART_VERSION } from "./helm/names.ts";
import { DIGEST, parseOciUrl, TAG } from "./oci/reference.ts";
import { parseRange } from "./versions.ts";

const atMostOne = (...values: unknown[]): boolean => values.filter((value) => value !== undefined).length <= 1;

const rangeSchema = z
  .string()
  .max(256)
  .refine((text) => text.length > 256 || parseRange(text), "must be a version range such as >=1.2.0, <2.0.0")
  .optional()
  .describe("The highest tag in this range of versions.");

const pathSchema = z
  .string()
  .max(1024)
  .refine((path) => !path.split("/").includes(".."), "may not have ..")
  .optional()
  .describe("The folder or file to read. Default: all.");

const digestSchema = z.string().regex(DIGEST, "must be sha256: and 64 hex digits").optional();

const ociSchema = z
  .strictObject({
    url: z
      .string()
      .refine((url) => {
        const reference = parseOciUrl(url);
        return reference && !reference.tag && !reference.digest;
      }, "must be oci://host/repository in lower case, with no tag or digest")
      .describe("The repository, as oci://host/repository."),
    tag: z.string().regex(TAG, "must be a tag").optional().describe("A tag. Default latest."),
    semver: rangeSchema,
    digest: digestSchema.describe("A manifest's digest."),
    path: pathSchema,
    insecure: z.boolean().optional().describe("Use plain HTTP."),
  })
  .refine(({ tag, semver, digest }) => atMostOne(tag, semver, digest), "may have only one of tag, semver and digest");
export type OciSpec = z.infer<typeof ociSchema>;

function isRepositoryUrl(text: string): boolean {
  if (!/^https?:\/\/[^?#]+$/.test(text) || !URL.canParse(text)) return false;
  const { username, password } = new URL(text);
  return !username && !password;
}

/** An SSH URL is limited to safe characters, because its path goes into a command on the server. */
const isGitUrl = (text: string): boolean =>
  isRepositoryUrl(text) || (/^ssh:\/\/([\w.+-]+@)?[\w.:[\]-]+\/([\w./~+@-]|%20)+$/.test(text) && URL.canParse(text));

const refSchema = z.string().min(1).max(255).optional();

const gitSchema = z
  .strictObject({
    url: z
      .string()
      .max(1024)
      .refine(isGitUrl, "must be an http(s) URL with no user, password or query, or ssh://user@host/path")
      .describe("The repository, over HTTPS, HTTP or SSH."),
    branch: refSchema.describe("A branch. Default: the repository's default branch."),
    tag: refSchema.describe("A tag."),
    semver: rangeSchema,
    commit: z
      .string()
      .regex(/^([0-9a-f]{40}|[0-9a-f]{64})$/, "must be all 40 or 64 hex digits")
      .optional()
      .describe("A commit. It wins over branch."),
    path: pathSchema,
  })
  .refine(
    ({ branch, tag, semver, commit }) => atMostOne(commit ?? branch, tag, semver),
    "may have only one of branch, tag, semver and commit",
  );
export type GitSpec = z.infer<typeof gitSchema>;

const helmSchema = z
  .strictObject({
    url: z
      .string()
      .max(1024)
      .refine(
        (url) => isRepositoryUrl(url) || parseOciUrl(`${url.replace(/\/$/, "")}/chart`),
        "must be an http(s) URL with no user, password or query, or oci://host/path in lower case",
      )
      .describe("The repository: the folder of an index.yaml, or oci://host/path without the chart's name."),
    chart: z.string().regex(CHART_NAME, "must be a chart's name").describe("The chart's name."),
    version: z
      .string()
      .max(128)
      .regex(CHART_VERSION, "must be one version; a range goes in semver")
      .optional()
      .describe("One version."),
    semver: rangeSchema.describe("The highest version in this range. Default: the highest that is no pre-release."),
    digest: digestSchema.describe("The digest of the archive, or in a registry of the manifest."),
    insecure: z.boolean().optional().describe("Use plain HTTP for an oci URL."),
  })
  .refine(
    ({ version, semver, digest }) => atMostOne(version, semver, digest),
    "may have only one of version, semver and digest",
  );
export type HelmSpec = z.infer<typeof helmSchema>;

const identityText = z.string().min(1).max(1024);

const identitySchema = z
  .strictObject({
    issuer: identityText.describe("Who vouches for the signer, such as https://token.actions.githubusercontent.com."),
    subject: identityText.optional().describe("The signer: an e-mail address, or a workflow's URL."),
    subjectPattern: identityText
      .optional()
      .describe("In its place: an RE2 expression that the whole subject must match."),
  })
  .refine(
    ({ subject, subjectPattern }) => (subject === undefined) !== (subjectPattern === undefined),
    "needs either subject or subjectPattern",
  );
export type Identity = z.infer<typeof identitySchema>;

const verifySchema = z
  .strictObject({
    secret: objectNameSchema
      .optional()
      .describe(
        "A Secret with public keys, each under a name ending in .pub, or with a trusted_root.json for keyless.",
      ),
    keyless: z.array(identitySchema).min(1).max(32).optional().describe("Who may sign with no key."),
  })
  .refine(({ secret, keyless }) => secret ?? keyless, "needs secret or keyless");
export type VerifySpec = z.infer<typeof verifySchema>;

const specSchema = z
  .strictObject({
    oci: ociSchema.optional().describe("An artifact in a registry."),
    git: gitSchema.optional().describe("Files in a Git repository."),
    helm: helmSchema.optional().describe("A chart in a Helm repository."),
    secret: objectNameSchema.optional().describe("A Secret with the login, as Flux or Docker would hold it."),
    certSecret: objectNameSchema
      .optional()
      .describe("A Secret with ca.crt, and perhaps tls.crt and tls.key. Default: secret."),
    verify: verifySchema
      .optional()
      .describe("Take only artifacts that cosign has signed with one of these keys or identities."),
    interval: durationSchema
      .refine((text) => (parseDurationMs(text) ?? 1000) >= 1000, "must be at least 1s")
      .optional()
      .describe("How often to poll. Default 3m, or 1h where pushes are announced."),
  })
  .refine(({ oci, git, helm }) => (oci ?? git ?? helm) && atMostOne(oci, git, helm), "needs one of oci, git and helm")
  .refine(({ oci, helm, verify }) => !verify || oci || helm?.url.startsWith("oci://"), {
    path: ["verify"],
    message: "is only for oci",
  });
export type SourceSpec = z.infer<typeof specSchema>;

const lastPollSchema = z.object({
  inputs: z.string().describe("Identifies the spec, pin and Secrets for which the rest holds."),
  revision: z.string().optional().describe("What the host offered."),
  etag: z.string().optional().describe("That of a Helm repository's index."),
  refused: z
    .object({ reason: z.string().describe("The reason."), message: z.string().describe("The cause.") })
    .optional()
    .describe("Why that revision is not fetched again."),
  notBefore: z.string().optional().describe("Until when the host has asked not to be called."),
});
export type LastPoll = z.infer<typeof lastPollSchema>;

const statusSchema = z.object({
  ...conditionFields,
  revision: z.string().optional().describe("What is in force: the tag or branch, if any, with the digest or commit."),
  commit: z.string().optional().describe("The commit that an artifact says it was made from."),
  fetchedGeneration: z.int().optional().describe("The generation of the spec that the content in force answers."),
  lastPoll: lastPollSchema.optional().describe("What the last poll found, so that the next need not repeat its work."),
});
export type SourceStatus = z.infer<typeof statusSchema>;

export const source: Definition<SourceSpec, SourceStatus> = {
  description:
    "Manifests or a chart from a registry, from Git or from a Helm repository, verified and kept in the cluster.",
  categories: ["wakeline"],
  columns: [{ name: "Revision", type: "string", jsonPath: ".status.revision" }, ...READY_COLUMNS],
  spec: specSchema,
  status: statusSchema,
  rules: (_, { object }) => labelNameErrors(object),
};

/** The range that the spec follows, if it follows one. */
export const rangeOf = ({ oci, git, helm }: SourceSpec): string | undefined =>
  (oci ?? git ?? helm)?.semver ?? (helm && !helm.version && !helm.digest ? "*" : undefined);

/** The spec with the `given` version in place of what it selects. Throws if that is no tag, digest or commit. */
export function withPin(spec: SourceSpec, given: string | undefined): SourceSpec {
  if (given === undefined) return spec;
  // Accept a version as the status shows it, by removing the tag or branch in front of the digest.
  const version = given.replace(/^.*@(?=sha\d+:)/, "");
  const { oci, git, helm } = spec;
  const commit = /^(?:sha1:|sha256:)?([0-9a-f]{40}|[0-9a-f]{64})$/.exec(version)?.[1];
  const digest = version.includes(":") && { digest: version };
  const pinned = {
    oci: oci && { url: oci.url, path: oci.path, insecure: oci.insecure, ...(digest || { tag: version }) },
    git: git && { url: git.url, path: git.path, ...(commit ? { commit } : { tag: version }) },
    helm: helm && {
      url: helm.url,
      chart: helm.chart,
      insecure: helm.insecure,
      ...(digest || { version: version.replace("_", "+") }),
    },
  };
  return parse(specSchema, { ...spec, ...pinned }, `the version ${shorten(version, 100)}`);
}
