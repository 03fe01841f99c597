import { wakelineResource } from "../../core/objects/resources.ts";

export const GATE = wakelineResource("Gate");
