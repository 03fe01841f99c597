import type { Git, GitTarget } from "../../../sdk/git.ts";
import type { Outside } from "../../../sdk/outside.ts";
import type { Network } from "../network.ts";
import { Clone, type OpenRelay } from "./clone.ts";
import { CommitTree } from "./commit.ts";
import { httpRelay } from "./http-relay.ts";

function parseReferences(listing: string): Map<string, GitTarget> {
  const references = new Map<string, GitTarget>();
  const head = /^ref: refs\/heads\/(\S+)\tHEAD$/m.exec(listing)?.[1];
  for (const [, hash = "", name = "", peeled] of listing.matchAll(/^([0-9a-f]{40,64})\t([^\s^]+)(\^\{\})?$/gm)) {
    const object = peeled ? (references.get(name)?.object ?? hash) : hash;
    references.set(name, { object, commit: hash, branch: name === "HEAD" ? head : undefined });
  }
  return references;
}

/** Reads Git repositories by running the `git` program. */
export function createGit(request: Outside["request"], network: Network): Git {
  const openRelay: OpenRelay = async (remote, options) =>
    remote.url.startsWith("ssh:")
      ? (await import("./ssh-relay.ts")).sshRelay(remote, network, options)
      : httpRelay(remote, request, options);
  return {
    references: (remote, prefix) =>
      Clone.during(remote, openRelay, async (clone) =>
        parseReferences(
          (await clone.relayed(["ls-remote", "--symref", "origin", `${prefix}*`], { prefix })).toString(),
        ),
      ),
    withCommit: (remote, target, use) =>
      Clone.during(remote, openRelay, async (clone) => use(await CommitTree.fetch(clone, target))),
  };
}
