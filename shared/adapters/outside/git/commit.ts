import { posix } from "node:path";
import { InputError } from "../../../core/values/errors.ts";
import { remoteFailure } from "../../../sdk/answers.ts";
import { OutsideError } from "../../../sdk/failures.ts";
import type { GitTarget, Tree } from "../../../sdk/git.ts";
import type { Clone } from "./clone.ts";
import { GitError } from "./program.ts";

const FETCH = ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--stdin"];
const KINDS: Record<string, "link" | "submodule"> = { "120000": "link", "160000": "submodule" };

/** A server that speaks a Git protocol before version 2 may refuse objects that no reference points to. */
const isUnadvertised = (error: unknown): boolean =>
  error instanceof GitError && /unadvertised object|not our ref/.test(error.message);

const isTooLarge = (error: unknown): boolean => error instanceof OutsideError && error.failure.reason === "TooLarge";

/** One commit with no history. If the server can filter, it sends the folders first, and then only the files that are read. */
export class CommitTree implements Tree {
  readonly entries = new Map<string, "file" | "link" | "submodule">();
  /** Object hashes by path, including folders. */
  private readonly hashes = new Map<string, string>();
  /** The sizes of the fetched objects, by hash. */
  private sizes = new Map<string, number>();
  private bytesRead = 0;
  /** What to ask the server for to get the commit. */
  private wanted: { names: string[]; flags: string[] };

  private constructor(
    private readonly clone: Clone,
    target: GitTarget,
  ) {
    this.wanted = { names: [target.object], flags: ["--depth=1"] };
  }

  static async fetch(clone: Clone, target: GitTarget): Promise<Tree> {
    const format = target.commit.length === 64 ? "sha256" : "sha1";
    await clone.local(["init", "--quiet", "--bare", "--template=", `--object-format=${format}`]);
    const commit = new CommitTree(clone, target);
    await commit.fetchCommit("--filter=blob:none").catch((error) => {
      if (!(error instanceof GitError && error.message.includes("unadvertised object"))) throw error;
      const branch = target.branch ?? "*";
      commit.wanted = { names: [`+refs/heads/${branch}:refs/heads/${branch}`], flags: [] };
      return commit.fetchCommit("--filter=blob:none");
    });
    if (!commit.sizes.has(target.commit))
      throw remoteFailure("NotFound", `${clone.remote.url} does not give out the commit ${target.commit}`);
    await commit.list(target.commit);
    return commit;
  }

  async read(paths: string[], mostBytes?: number): Promise<Map<string, Uint8Array>> {
    const hashOf = (path: string): string => this.hashes.get(path) ?? "";
    const lacking = (): string[] => paths.filter((path) => !this.sizes.has(hashOf(path)));
    if (lacking().length > 0) await this.fetchFiles(lacking(), mostBytes);
    if (mostBytes === undefined && lacking().length > 0)
      throw remoteFailure("FetchFailed", `${this.clone.remote.url} did not send ${lacking()[0]}`);
    const found = paths.filter(
      (path) => (this.sizes.get(hashOf(path)) ?? Number.NaN) <= (mostBytes ?? Number.MAX_VALUE),
    );
    const content = await this.contentOf([...new Set(found.map(hashOf))]);
    return new Map(found.map((path) => [path, content.get(hashOf(path)) ?? new Uint8Array()]));
  }

  private async fetchFiles(paths: string[], mostBytes: number | undefined): Promise<void> {
    const hashesOf = (some: string[]): string[] => [...new Set(some.flatMap((path) => this.hashes.get(path) ?? []))];
    try {
      await this.fetchObjects(hashesOf(paths), ["--filter=blob:none"]);
    } catch (error) {
      const withinLimit = `--filter=blob:limit=${(mostBytes ?? this.clone.remote.limits.downloadBytes) + 1}`;
      if (isUnadvertised(error)) return this.fetchCommit(withinLimit, "--refetch");
      if (mostBytes === undefined || !isTooLarge(error)) throw error;
      // Fetch the parent folders with a size limit. Sizes are not known in advance, and the server filters by size only
      // within a requested folder.
      await this.fetchObjects(hashesOf(paths.map((path) => posix.dirname(path))), [withinLimit, "--refetch"]);
    }
  }

  private fetchCommit(...flags: string[]): Promise<void> {
    return this.fetchObjects(this.wanted.names, [...this.wanted.flags, ...flags]);
  }

  private async fetchObjects(names: string[], flags: string[]): Promise<void> {
    await this.clone.relayed([...FETCH, ...flags, "origin"], { input: `${names.join("\n")}\n` });
    const listed = await this.clone.local([
      "cat-file",
      "--batch-all-objects",
      "--batch-check=%(objectname) %(objectsize)",
    ]);
    this.sizes = new Map(
      [...listed.toString().matchAll(/(\w+) (\d+)/g)].map(([, hash = "", size]) => [hash, Number(size)]),
    );
  }

  private async list(commit: string): Promise<void> {
    const { listedEntries } = this.clone.remote.limits;
    this.hashes.set(".", (await this.clone.local(["rev-parse", "--verify", `${commit}^{tree}`])).toString().trim());
    const listed = await this.clone.local(["ls-tree", "-r", "-t", "-z", commit]);
    for (const [, mode = "", type, hash = "", path = ""] of listed
      .toString()
      .matchAll(/(\d+) (\w+) (\w+)\t([^\0]*)\0/g)) {
      if (this.hashes.size > listedEntries)
        throw new InputError(`the commit has more than the limit of ${listedEntries} entries`);
      // Git never creates such names, but it will fetch them from a crafted commit.
      if (/(^|\/)\.{0,2}(\/|$)/.test(path)) throw new InputError("the commit has a path with . or .. in it");
      this.hashes.set(path, hash);
      if (type !== "tree") this.entries.set(path, KINDS[mode] ?? "file");
    }
  }

  private async contentOf(hashes: string[]): Promise<Map<string, Uint8Array>> {
    const content = new Map<string, Uint8Array>();
    if (hashes.length === 0) return content;
    const { unpackedBytes } = this.clone.remote.limits;
    for (const hash of hashes) this.bytesRead += this.sizes.get(hash) ?? 0;
    if (this.bytesRead > unpackedBytes)
      throw new OutsideError("TooLarge", `the files unpack to more than the limit of ${unpackedBytes / 2 ** 20} MiB`);
    // Each object comes after an empty line, and a line break follows it.
    const all = await this.clone.local(
      ["cat-file", "--batch="],
      `${hashes.join("\n")}\n`,
      unpackedBytes + 2 * hashes.length,
    );
    let at = 1;
    for (const hash of hashes) {
      const size = this.sizes.get(hash) ?? 0;
      content.set(hash, all.subarray(at, at + size));
      at += size + 2;
    }
    if (at !== all.length + 1) throw remoteFailure("FetchFailed", "git did not give the files that it has listed");
    return content;
  }
}
