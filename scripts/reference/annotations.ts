import { ANNOTATIONS } from "../../shared/operations/known-annotations.ts";
import { sectionsOf } from "./glossary.ts";
import { page } from "./markdown.ts";

export const annotationsPage = (): string =>
  page(
    "Annotations and labels",
    "Each name begins with `wakeline.dev/`, and is an annotation unless it says otherwise. What wakeline writes is a [stored format](compatibility.md).",
    ...sectionsOf(ANNOTATIONS, "Name"),
  );
