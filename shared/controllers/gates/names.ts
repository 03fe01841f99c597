import { namespacedResource } from "../../sdk/public.ts";

export const GATE = namespacedResource("wakeline.dev/v1alpha1", "Gate");
