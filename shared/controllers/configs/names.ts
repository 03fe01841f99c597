import { wakelineResource } from "../../core/objects/resources.ts";

export const LAYERED_CONFIG = wakelineResource("LayeredConfig");
