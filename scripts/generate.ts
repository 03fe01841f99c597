// Writes the CRDs, the RBAC and the generated pages of the manual. Tests check that they are current.
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { committedFiles } from "../infra/generated.ts";
import { referencePages } from "./reference/index.ts";

for (const folder of ["infra/crds", "infra/rbac"]) {
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder);
}
for (const [path, text] of [...(await committedFiles()), ...(await referencePages())]) writeFileSync(path, text);
