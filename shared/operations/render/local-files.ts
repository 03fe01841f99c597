import { withDependencies } from "../../controllers/sources/helm/dependencies.ts";
import { filesToKeep } from "../../controllers/sources/manifest-files.ts";
import type { Files } from "../../controllers/sources/remote.ts";
import { StoredContent } from "../../controllers/sources/stored-content.ts";
import type { Live } from "../../core/objects/object.ts";
import { InputError } from "../../core/values/errors.ts";
import { shorten } from "../../core/values/text.ts";
import { createCluster } from "../../engine/write/executor.ts";
import type { Store } from "../../engine/write/store.ts";
import type { Random } from "../../sdk/contract.ts";
import type { Requester } from "../../sdk/outside.ts";

/** A local folder, `path`, with the outside files that it refers to. `root` is the folder's path within `files`. */
export type LocalFiles = { path: string; root: string; files: Files };

const fetchNothing: Requester = async () => {
  throw new InputError("it is not in charts/, and nothing is fetched here; run `helm dependency build`");
};

/** The files, plus the dependencies of their charts. */
export const completed = ({ files }: LocalFiles, request = fetchNothing): Promise<Files> =>
  withDependencies(files, { request });

/** Stores local files as if the Source had fetched them. `store` must be one that only simulates writes. */
export async function storeLocalFiles(
  store: Store,
  source: Live,
  local: LocalFiles,
  { random, request }: { random: Random; request?: Requester },
): Promise<void> {
  const { path, root } = local;
  const stored = await StoredContent.open(createCluster(store, { manager: "wakeline-cli", ignorePause: true }), source);
  await stored.replace(
    filesToKeep(await completed(local, request), root),
    { revision: shorten(path, 512), asked: "", root },
    random,
  );
}
