// How wakeline's code is bundled, for its own build and for a project's.

import type { BuildOptions, Plugin } from "esbuild";

export const FRAMEWORK = "@google-cloud/functions-framework";

// Bundled CommonJS libraries expect these.
const PRELUDE = [
  'import { createRequire as __createRequire } from "node:module";',
  "const require = __createRequire(import.meta.url), __dirname = import.meta.dirname;",
].join("");

/** Stubs out generated classes that are half of Google's client. Publishing uses JSON descriptors instead. */
const withoutStaticProtos: Plugin = {
  name: "without-static-protos",
  setup(bundler) {
    const filter = /(pubsub|google-gax).build.protos.(protos|iam_service|locations|operations)\.js$/;
    bundler.onLoad({ filter }, () => ({ contents: "module.exports = {};" }));
  },
};

/**
 * Stubs out the generated client and the fetch library, which are three quarters of `KubeConfig`'s size. It imports
 * them for two methods that we never call. If a new version imports other names from them, the build fails.
 */
const withoutGeneratedClient: Plugin = {
  name: "without-generated-client",
  setup(bundler) {
    const namespace = "generated-client";
    bundler.onResolve({ filter: /^(\.\/gen\/index\.js|node-fetch)$/ }, ({ importer }) =>
      /client-node.dist.config\.js$/.test(importer) ? { path: "stub", namespace } : undefined,
    );
    const contents = "export let createConfiguration, ServerConfiguration, Headers;";
    bundler.onLoad({ filter: /^stub$/, namespace }, () => ({ contents }));
  },
};

/** Leaves out the SSH library's optional native addons, which would tie a bundle to the machine that built it. */
const withoutNativeSsh: Plugin = {
  name: "without-native-ssh",
  setup(bundler) {
    const namespace = "native-ssh";
    bundler.onResolve({ filter: /^cpu-features$|sshcrypto\.node$/ }, () => ({ path: "absent", namespace }));
    bundler.onLoad({ filter: /^absent$/, namespace }, () => ({ contents: 'throw new Error("not bundled");' }));
  },
};

export const RULES = {
  bundle: true,
  // Dynamic imports stay in separate files, which a cold start does not parse.
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20",
  mainFields: ["module", "main"],
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 200,
  legalComments: "linked",
  chunkNames: "parts/[name]-[hash]",
  // esbuild cannot be bundled, because it locates its binary relative to its own files.
  external: [FRAMEWORK, "esbuild"],
  plugins: [withoutStaticProtos, withoutGeneratedClient, withoutNativeSsh],
  banner: { js: PRELUDE },
  logLevel: "warning",
} satisfies BuildOptions;
