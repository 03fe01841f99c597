import { relative, resolve } from "node:path";
import type { Plugin } from "esbuild";
import { packagePath } from "../local/paths.ts";

/**
 * Puts all of a function's start-up code into one file. esbuild makes a chunk for each set of dynamic imports that
 * share code. A function would load some sixty chunks to start, at about a millisecond each. This plugin makes every
 * dynamic import depend on the whole entry point, so that all of that code lands in one chunk.
 */
export function startInOneFile(functionName: string): Plugin {
  const namespace = "late-import";
  const entry = JSON.stringify(packagePath("functions", `${functionName}.ts`));
  return {
    name: "start-in-one-file",
    setup(bundler) {
      // Wrap only our own modules. `export *` would lose a default export, and ours have none.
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
