import type { Module } from "../sdk/module.ts";

/** A project's modules, as a bundle starts with them. `wakeline build` puts the project's list in place of this file. */
export const bundledModules: readonly Module[] = [];
