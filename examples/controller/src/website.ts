import { defineKind, kinds, numberAt, z } from "wakeline/sdk";

export const websites = defineKind({
  apiVersion: "example.com/v1",
  kind: "Website",
  spec: z.strictObject({
    image: z.string().min(1).describe("The image, which serves on port 80."),
    replicas: z.int().min(0).default(1).describe("How many pods run."),
  }),
  status: z.object({ url: z.string(), available: z.int() }),
  children: [kinds.Deployment, kinds.Service],
  reconcile({ name, namespace, spec: { image, replicas }, child }) {
    const labels = { "example.com/website": name };
    const template = { metadata: { labels }, spec: { containers: [{ name: "web", image }] } };
    const selector = { matchLabels: labels };
    return {
      children: [
        { apiVersion: "apps/v1", kind: "Deployment", metadata: { name }, spec: { replicas, selector, template } },
        { apiVersion: "v1", kind: "Service", metadata: { name }, spec: { selector: labels, ports: [{ port: 80 }] } },
      ],
      status: {
        url: `http://${name}.${namespace}.svc`,
        available: numberAt(child(kinds.Deployment, name), "status", "availableReplicas") ?? 0,
      },
    };
  },
});
