import type { Child } from "../../../sdk/children.ts";
import type { Refusal } from "../../../sdk/contract.ts";
import { mayReplace as mayReplaceChild } from "../../../sdk/replace.ts";
import { isOneShot } from "../render/hooks.ts";

export { refusalOfSuccessor, replace } from "../../../sdk/replace.ts";

/** As the SDK's rule, but a Stack may also replace an object that runs once, such as a Job, so that it runs again. */
export const mayReplace = (child: Child, refusal: Refusal): boolean =>
  mayReplaceChild(child, refusal, isOneShot(child.object));
