import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { remoteFailure } from "../../../sdk/answers.ts";
import { OutsideError } from "../../../sdk/failures.ts";
import type { GitRemote } from "../../../sdk/git.ts";
import { withoutSecrets } from "../refusals.ts";
import { GitError, runGit } from "./program.ts";
import type { Relay, RelayOptions } from "./relay.ts";

export type OpenRelay = (remote: GitRemote, options: RelayOptions) => Promise<Relay>;

/** The time limit for all work on one clone. It is short enough that the reconcile can still write afterwards. */
const TIME_LIMIT_MS = 60_000;

/** A bare repository in a temporary folder. Nothing is ever checked out, so no hook, filter or submodule can run. */
export class Clone {
  private readonly deadline = AbortSignal.timeout(TIME_LIMIT_MS);

  private constructor(
    readonly remote: GitRemote,
    private readonly folder: string,
    private readonly openRelay: OpenRelay,
  ) {}

  static async during<T>(remote: GitRemote, openRelay: OpenRelay, use: (clone: Clone) => Promise<T>): Promise<T> {
    const clone = new Clone(remote, await mkdtemp(join(tmpdir(), "wakeline-git-")), openRelay);
    try {
      return await use(clone);
    } catch (error) {
      throw clone.failureOf(error);
    } finally {
      await rm(clone.folder, { recursive: true, force: true, maxRetries: 3 });
    }
  }

  local(args: string[], input?: string, mostBytes = this.remote.limits.unpackedBytes): Promise<Buffer> {
    return runGit(args, { folder: this.folder, signal: this.deadline, input, mostBytes });
  }

  /** Runs a git command that contacts `origin`, through a relay. */
  async relayed(args: string[], { input, prefix }: { input?: string; prefix?: string }): Promise<Buffer> {
    const failed = new AbortController();
    const signal = AbortSignal.any([this.deadline, failed.signal]);
    const mostBytes = this.remote.limits.downloadBytes;
    const relay = await this.openRelay(this.remote, {
      prefix,
      mostBytes,
      signal,
      fail: (error) => failed.abort(error),
    });
    return runGit(args, { folder: this.folder, signal, input, mostBytes, origin: relay.origin }).finally(relay.close);
  }

  private failureOf(error: unknown): unknown {
    const { url } = this.remote;
    if (this.deadline.aborted && error === this.deadline.reason)
      return new OutsideError(
        "HostUnreachable",
        `${url} was not fetched within the limit of ${TIME_LIMIT_MS / 1000} s`,
      );
    if (!(error instanceof GitError)) return error;
    const lines = error.message.replace(/\w+:\/\/127\.0\.0\.1:\d+\/[0-9a-f]{32}/g, url).split("\n");
    const causes = lines
      .filter((line) => /^(fatal|error|remote):/.test(line))
      .map((line) => line.replace(/^\w+: /, ""));
    const token = this.remote.authorization?.replace(/^\w+ /, "") ?? "";
    const password = Buffer.from(token, "base64")
      .toString()
      .replace(/^[^:]*:?/, "");
    const words = withoutSecrets([...new Set(causes)].join("; "), [token, password, this.remote.ssh?.password ?? ""]);
    const reason = /over limit/.test(words) ? "TooLarge" : /not our ref/.test(words) ? "NotFound" : "FetchFailed";
    return remoteFailure(reason, `git cannot read ${url}: ${words}`);
  }
}
