import { namespacedResource } from "../../core/objects/resources.ts";

export const VPA = namespacedResource("autoscaling.k8s.io/v1", "VerticalPodAutoscaler");
