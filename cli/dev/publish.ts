import { publishEvent } from "../../infra/local/events.ts";
import { UsageError } from "../support/options.ts";
import { print } from "../support/terminal.ts";

type Options = { dir: string; data: string; attribute?: string[] };

export async function runPublish(topic: string, { dir, data, attribute = [] }: Options): Promise<void> {
  const pairs = attribute.map((pair) => {
    const [, key, value] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
    if (!key) throw new UsageError(`--attribute ${pair}: must be key=value`);
    return [key, value];
  });
  print(`published message ${await publishEvent(dir, { topic, data, attributes: Object.fromEntries(pairs) })}`);
}
