import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import * as z from "zod";
import { InputError, messageOf } from "../../core/values/errors.ts";
import { at, type Json, listAt, textAt } from "../../core/values/json.ts";
import { parse } from "../../core/values/validation.ts";
import { decodeText, parseYaml } from "../../core/values/yaml.ts";

// Finds a context's entries in kubectl's files. The Kubernetes client's `KubeConfig` interprets the entries later. It
// cannot load the files itself, because it drops some fields and refuses duplicate names, missing files and UTF-16.

const text = z.string().nullish();

/** Only the fields that we read ourselves are named. The rest pass through. */
const entrySchemas = {
  context: z.object({ cluster: z.string(), user: text, namespace: text }),
  cluster: z.looseObject({
    server: z.url(),
    "certificate-authority": text,
    "proxy-url": z.union([z.literal(""), z.url({ protocol: /^(https?|socks5h?)$/ })]).nullish(),
  }),
  user: z.looseObject({
    tokenFile: text,
    "client-certificate": text,
    "client-key": text,
    as: text,
    "as-uid": text,
    "as-groups": z.array(z.string()).nullish(),
    "as-user-extra": z.record(z.string(), z.array(z.string())).nullish(),
  }),
};

/** One context, with the paths in it made absolute. */
export type KubeContext = {
  name: string;
  namespace?: string;
  cluster: z.infer<typeof entrySchemas.cluster>;
  user: z.infer<typeof entrySchemas.user>;
};

const PATH_FIELDS = ["certificate-authority", "tokenFile", "client-certificate", "client-key"];

type File = { path: string; content: Json | undefined };

function readFile(path: string): File {
  let bytes: Buffer;
  try {
    bytes = readFileSync(path);
  } catch (cause) {
    throw new InputError(`cannot read the kubeconfig: ${messageOf(cause)}`, { cause });
  }
  return { path, content: parseYaml(decodeText(bytes, path), path)[0] };
}

/** The files that kubectl would read, as a path list. */
export function defaultKubeconfig(env: NodeJS.ProcessEnv): string {
  return env.KUBECONFIG || join(homedir(), ".kube", "config");
}

/** As in kubectl, the first file to define a name wins, and missing files of a longer list are skipped. */
export function readContext(pathList: string, wanted?: string): KubeContext {
  const paths = pathList.split(delimiter).filter(Boolean);
  const files = paths.filter((path) => paths.length === 1 || existsSync(path)).map(readFile);

  /** Only the entries that the context uses are validated. */
  function find<T extends Record<string, unknown>>(what: string, schema: z.ZodType<T>, name: string): T {
    for (const { path, content } of files) {
      const item = listAt(content, `${what}s`).find((candidate) => at(candidate, "name") === name);
      if (!item) continue;
      const entry = parse(schema, at(item, what) ?? {}, `${path}: ${what} ${JSON.stringify(name)}`);
      for (const field of PATH_FIELDS)
        if (entry[field]) Object.assign(entry, { [field]: resolve(dirname(path), String(entry[field])) });
      return entry;
    }
    throw new InputError(`${pathList}: there is no ${what} ${JSON.stringify(name)}`);
  }

  const name = wanted ?? files.map(({ content }) => textAt(content, "current-context")).find(Boolean);
  if (!name) throw new InputError(`${pathList}: no current context is set`);
  const context = find("context", entrySchemas.context, name);
  return {
    name,
    namespace: context.namespace || undefined,
    cluster: find("cluster", entrySchemas.cluster, context.cluster),
    user: context.user ? find("user", entrySchemas.user, context.user) : {},
  };
}
