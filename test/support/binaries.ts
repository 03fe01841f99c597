import { findBinaries } from "../../infra/local/binaries.ts";

/** Downloads Kubernetes once, before the files that would each need it start side by side. */
export default async function setup(project) {
  project.provide("binaries", await findBinaries(process.env, console.error));
}
