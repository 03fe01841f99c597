import { annotationsPage } from "./annotations.ts";
import { commandsPage } from "./commands.ts";
import { fieldsPage, fleetFieldsPage } from "./fields.ts";
import { reasonsPage } from "./reasons.ts";

/** The text of each generated page of the manual, by path. */
export async function referencePages(): Promise<Map<string, string>> {
  return new Map([
    ["docs/reference/annotations.md", annotationsPage()],
    ["docs/reference/commands.md", commandsPage()],
    ["docs/reference/fields.md", await fieldsPage()],
    ["docs/reference/fleet-fields.md", fleetFieldsPage()],
    ["docs/reference/reasons.md", reasonsPage()],
  ]);
}
