import { relative, resolve } from "node:path";
import type { Plugin } from "esbuild";
import { packagePath } from "../local/paths.ts";

/**
 * esbuild writes a file for each set of late imports that share some code. A function would open some sixty of them to
 * start, and Node takes about a millisecond for each. If every late import needs all that the function starts with, then
 * that is one set, and one file.
 */
export function startInOneFile(functionName: string): Plugin {
  const namespace = "late-import";
  const entry = JSON.stringify(packagePath("functions", `${functionName}.ts`));
  return {
    name: "start-in-one-file",
    setup(bundler) {
      // Only in our own code, which has no default export for `export *` to lose.
      bundler.onResolve({ filter: /^\..*\.ts$/ }, ({ kind, importer, resolveDir, path }) =>
        kind === "dynamic-import" && importer.startsWith(packagePath("shared"))
          ? { namespace, path: relative(packagePath(), resolve(resolveDir, path)) }
          : undefined,
      );
      bundler.onLoad({ filter: /./, namespace }, ({ path }) => ({
        contents: `import ${entry}; export * from ${JSON.stringify(packagePath(path))};`,
        resolveDir: packagePath(),
      }));
    },
  };
}
