// Writes the CRDs and RBAC that are committed. A test checks that they are current.
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { committedFiles } from "../infra/generated.ts";

for (const folder of ["infra/crds", "infra/rbac"]) {
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder);
}
for (const [path, text] of await committedFiles()) writeFileSync(path, text);
