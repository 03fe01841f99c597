import { literalPattern } from "../../../core/metrics/placeholders.ts";

// Recognises a workload's pods by the form of their names, since the metrics know a deleted pod only by its name.

/** Kubernetes ends a generated name in five characters, with no vowels. */
const RANDOM = "[b-df-hj-np-tv-xz0-9]{5}";

/** Kubernetes cuts the prefix before those characters to this length. */
const PREFIX_LIMIT = 58;

type Middle = { pattern: string; longest: number };

const NOTHING: Middle = { pattern: "", longest: 0 };
const TEMPLATE_HASH: Middle = { pattern: "[0-9a-f]{5,10}-", longest: 11 };
const INDEX: Middle = { pattern: "([0-9]+-)?", longest: 6 };
const RUN_AND_INDEX: Middle = { pattern: "[0-9]{8,}-([0-9]+-)?", longest: 15 };

function generated(name: string, { pattern, longest }: Middle): string {
  const prefix = `${name}-`;
  const whole = `${literalPattern(prefix)}${pattern}${RANDOM}`;
  if (prefix.length + longest <= PREFIX_LIMIT) return whole;
  const kept = Math.max(PREFIX_LIMIT - prefix.length, 0);
  return `${whole}|${literalPattern(prefix.slice(0, PREFIX_LIMIT))}[-0-9a-f]{${kept}}${RANDOM}`;
}

/** A regular expression for the whole name of the workload's pods. It is valid in both Prometheus and JavaScript. */
export function podNamePattern({ kind, name }: { kind: string; name: string }): string {
  const ordinal = `${literalPattern(name)}-[0-9]+`;
  switch (kind) {
    case "Deployment":
      return generated(name, TEMPLATE_HASH);
    case "StatefulSet":
      return ordinal;
    case "Job":
      return generated(name, INDEX);
    case "CronJob":
      return generated(name, RUN_AND_INDEX);
    case "DaemonSet":
    case "ReplicaSet":
    case "ReplicationController":
    case "CloneSet":
      return generated(name, NOTHING);
    default:
      return [generated(name, TEMPLATE_HASH), generated(name, NOTHING), ordinal].join("|");
  }
}
