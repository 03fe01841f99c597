import { InvalidArgumentError, Option } from "commander";
import { parseSelector, type Selector } from "../../shared/core/objects/selector.ts";
import { messageOf } from "../../shared/core/values/errors.ts";
import { parseDurationMs } from "../../shared/core/values/time.ts";

// Options that several commands share, spelt as kubectl spells them.

export const collect = (value: string, previous: string[] = []): string[] => [...previous, value];

export const filesOption = (): Option =>
  new Option("-f, --filename <path>", "a file, a folder, or - for standard input; may be repeated")
    .argParser(collect)
    .makeOptionMandatory();

export const recursiveOption = (): Option => new Option("-R, --recursive", "also read the subfolders of -f");

export const outputOption = (): Option =>
  new Option("-o, --output <format>", "the output format").choices(["json", "yaml"]);

export const namespaceOption = (): Option => new Option("-n, --namespace <name>", "the namespace");

export const fleetOption = (): Option =>
  new Option("--fleet <path>", "the fleet file, or a folder of them").env("WAKELINE_FLEET");

export const clusterOption = (): Option => new Option("--cluster <name>", "a cluster of the fleet file");

export function selectorArgument(text: string): Selector {
  try {
    return parseSelector(text);
  } catch (error) {
    throw new InvalidArgumentError(messageOf(error));
  }
}

export const selectorOption = (description: string): Option =>
  new Option("-l, --selector <labels>", description).argParser(selectorArgument);

export function integerArgument(least: number, most: number): (text: string) => number {
  return (text) => {
    if (!/^\d+$/.test(text) || Number(text) < least || Number(text) > most) {
      throw new InvalidArgumentError(`It must be a whole number from ${least} to ${most}.`);
    }
    return Number(text);
  };
}

export function timeArgument(text: string): Date {
  const time = new Date(text);
  if (!/^\d{4}-\d\d-\d\dT.*(Z|[+-]\d\d:\d\d)$/.test(text) || Number.isNaN(time.getTime())) {
    throw new InvalidArgumentError("It must be a time with a zone, such as 2026-03-29T02:30:00Z.");
  }
  return time;
}

export const example = (...lines: string[]): string => `\nExample:\n${lines.map((line) => `  ${line}`).join("\n")}`;

/** A usage mistake that is found only once the command runs. The exit status is 2. */
export class UsageError extends Error {}

export const pubsubOption = (): Option =>
  new Option("--pubsub <broker>", "wakeline's own broker, or Google's emulator if it is installed").choices([
    "embedded",
    "google",
  ]);

/** In milliseconds. */
export function timeoutArgument(text: string): number {
  const value = parseDurationMs(text);
  if (!value) throw new InvalidArgumentError("It must be a duration such as 30s, 10m or 1h30m.");
  return value;
}

export const takeUpOption = (): Option =>
  new Option("--timeout <duration>", "how long to wait for the order to be taken up (default: 1m)").argParser(
    timeoutArgument,
  );

/** `--source NAME=VALUE`, which may be repeated for other names. */
export function sourceOption(value: string, description: string): Option {
  return new Option(`--source <name=${value}>`, `${description}; may be repeated`).argParser(
    (text, given?: Map<string, string>) => {
      const [, name, rest] = /^([^=]+)=(.+)$/s.exec(text) ?? [];
      if (!name || !rest) throw new InvalidArgumentError(`It must be NAME=${value.toUpperCase()}.`);
      if (given?.has(name)) throw new InvalidArgumentError(`The Source ${name} is given twice.`);
      return new Map(given).set(name, rest);
    },
  );
}

/** Flags that describe the cluster to a chart when no real cluster is consulted. */
export const capabilityOptions = (): Option[] => [
  new Option("--kube-version <version>", "for charts: the cluster's version of Kubernetes"),
  new Option(
    "--api-versions <list>",
    "for charts: what add-ons serve, such as monitoring.coreos.com/v1/ServiceMonitor; may be repeated",
  ).argParser(collect),
];
