import { expect, test } from "vitest";
import { fleetEdit } from "../../../infra/local/fleet-edits.ts";

const [hub, other] = ["dev-1", "dev-2"].map((name) => ({ name, labels: {}, modules: { stacks: {} } }));
const names = (members) => members.map(({ name }) => name);

test.each([
  ["a label needs no installation", [hub, { ...other, labels: { env: "prod" } }], [], [], []],
  ["a module does", [hub, { ...other, modules: {} }], ["dev-2"], [], []],
  ["a cluster that is gone is let go", [hub], [], ["dev-2"], []],
  ["a new cluster needs a new start", [hub, other, { name: "dev-3" }], [], [], ["`wakeline dev --clusters 3`"]],
  [
    "so does one that is to dial out",
    [hub, { ...other, connection: { dialOut: {} } }],
    [],
    [],
    ["`wakeline dev --clusters 2 --dial-out dev-2`"],
  ],
])("in the emulator's fleet file, %s", (_, members, changed, removed, commands) => {
  const edit = fleetEdit({ names: names([hub, other]), members: [hub, other] }, { members });
  expect([names(edit.changed), names(edit.removed), edit.warnings]).toEqual([
    changed,
    removed,
    commands.map((command) => expect.stringContaining(command)),
  ]);
});
