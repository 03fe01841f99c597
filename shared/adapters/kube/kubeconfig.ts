import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import * as z from "zod";
import { InputError, messageOf } from "../../core/values/errors.ts";
import { parse } from "../../core/values/validation.ts";
import { decodeText, parseYaml } from "../../core/values/yaml.ts";

const text = z.string().optional();

const clusterSchema = z.object({
  server: z.url(),
  "certificate-authority": text,
  "certificate-authority-data": text,
  "insecure-skip-tls-verify": z.boolean().optional(),
  "tls-server-name": text,
  "proxy-url": text,
});

const userSchema = z.object({
  token: text,
  tokenFile: text,
  "client-certificate": text,
  "client-certificate-data": text,
  "client-key": text,
  "client-key-data": text,
  exec: z.looseObject({}).optional(),
  "auth-provider": z.looseObject({}).optional(),
});

const contextSchema = z.object({ cluster: z.string(), user: text, namespace: text });

const fileSchema = z.object({
  "current-context": text,
  clusters: z.array(z.object({ name: z.string(), cluster: clusterSchema })).default([]),
  users: z.array(z.object({ name: z.string(), user: userSchema.default({}) })).default([]),
  contexts: z.array(z.object({ name: z.string(), context: contextSchema })).default([]),
});

/** One context, with the paths in it made absolute. */
export type KubeContext = {
  name: string;
  namespace?: string;
  cluster: z.infer<typeof clusterSchema>;
  user: z.infer<typeof userSchema>;
};

const PATH_FIELDS = ["certificate-authority", "tokenFile", "client-certificate", "client-key"];

function readFile(path: string): z.infer<typeof fileSchema> {
  let bytes: Buffer;
  try {
    bytes = readFileSync(path);
  } catch (cause) {
    throw new InputError(`cannot read the kubeconfig: ${messageOf(cause)}`, { cause });
  }
  const file = parse(fileSchema, parseYaml(decodeText(bytes, path), path)[0] ?? {}, path);
  const sections: Record<string, unknown>[] = [
    ...file.clusters.map(({ cluster }) => cluster),
    ...file.users.map(({ user }) => user),
  ];
  for (const section of sections) {
    for (const field of PATH_FIELDS)
      if (section[field]) section[field] = resolve(dirname(path), String(section[field]));
  }
  return file;
}

/** The files that kubectl would read, as a path list. */
export function defaultKubeconfig(env: NodeJS.ProcessEnv): string {
  return env.KUBECONFIG || join(homedir(), ".kube", "config");
}

/** As in kubectl, the first file to define a name wins, and missing files of a longer list are skipped. */
function readFiles(pathList: string): z.infer<typeof fileSchema>[] {
  const paths = pathList.split(delimiter).filter(Boolean);
  return paths.filter((path) => paths.length === 1 || existsSync(path)).map(readFile);
}

export function readContext(pathList: string, wanted?: string): KubeContext {
  const files = readFiles(pathList);
  const name = wanted ?? files.find((file) => file["current-context"])?.["current-context"];
  if (!name) throw new InputError(`${pathList}: no current context is set`);
  const find = <T extends { name: string }>(what: string, items: T[], itemName: string): T => {
    const item = items.find((candidate) => candidate.name === itemName);
    if (!item) throw new InputError(`${pathList}: there is no ${what} ${JSON.stringify(itemName)}`);
    return item;
  };
  const { context } = find(
    "context",
    files.flatMap((file) => file.contexts),
    name,
  );
  const { cluster } = find(
    "cluster",
    files.flatMap((file) => file.clusters),
    context.cluster,
  );
  const user = context.user
    ? find(
        "user",
        files.flatMap((file) => file.users),
        context.user,
      ).user
    : {};
  return { name, namespace: context.namespace, cluster, user };
}
