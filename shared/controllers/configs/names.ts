import { wakelineResource } from "../../core/objects/resources.ts";

export const LAYERED_CONFIG = wakelineResource("LayeredConfig");

export const CONFIGS_MANAGER = "wakeline-configs";

/** On an output. It has no owner reference, so that consumers keep it when the LayeredConfig goes. */
export const OUTPUT_OF = "wakeline.dev/layered-config";
