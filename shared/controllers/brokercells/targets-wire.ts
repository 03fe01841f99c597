import protobuf from "protobufjs/light.js";
import { compareText } from "../../sdk/public.ts";

/** A map is a list of `{key, value}` entries, as on the wire, so that its order is ours to choose. */
export type Message = { [field: string]: string | number | Message | Message[] | undefined };

/** Fields are numbered from 1 in the order given. `[]` marks a repeated one. */
function message(fields: Record<string, string>): protobuf.IType {
  const numbered = Object.entries(fields).map(([name, type], index) => [
    name,
    { id: index + 1, type: type.replace("[]", ""), rule: type.endsWith("[]") ? "repeated" : undefined },
  ]);
  return { fields: Object.fromEntries(numbered) };
}

const identity = { id: "string", name: "string", namespace: "string" };

const TargetsConfig = protobuf.Root.fromJSON({
  nested: {
    TargetsConfig: message({ brokers: "BrokerEntry[]" }),
    BrokerEntry: message({ key: "string", value: "Broker" }),
    TargetEntry: message({ key: "string", value: "Target" }),
    TextEntry: message({ key: "string", value: "string" }),
    Broker: message({
      ...identity,
      address: "string",
      decouple_queue: "Queue",
      targets: "TargetEntry[]",
      state: "int32",
    }),
    Target: message({
      ...identity,
      broker: "string",
      address: "string",
      filter_attributes: "TextEntry[]",
      retry_queue: "Queue",
      state: "int32",
    }),
    Queue: message({ topic: "string", subscription: "string", state: "int32" }),
  },
}).lookupType("TargetsConfig");

/** Sorts maps by key, and leaves out empty strings and zero states. */
function canonical(value: Message): Message {
  const field = (item: Message[string]): Message[string] => {
    if (Array.isArray(item))
      return item.map(canonical).sort((left, right) => compareText(String(left.key ?? ""), String(right.key ?? "")));
    return typeof item === "object" ? canonical(item) : item;
  };
  return Object.fromEntries(Object.entries(value).flatMap(([name, item]) => (item ? [[name, field(item)]] : [])));
}

function textFormat(value: Message, indent = ""): string {
  const line = (name: string, item: Message[string]): string => {
    if (Array.isArray(item)) return item.map((entry) => line(name, entry)).join("");
    if (typeof item === "object") return `${indent}${name} {\n${textFormat(item, `${indent}  `)}${indent}}\n`;
    return `${indent}${name}: ${typeof item === "number" ? "READY" : JSON.stringify(item)}\n`;
  };
  return Object.entries(value)
    .map(([name, item]) => line(name, item))
    .join("");
}

const toBase64 = (table: Message): string =>
  Buffer.from(TargetsConfig.encode(canonical(table)).finish()).toString("base64");

export function encodeTargets(table: Message): { base64: string; text: string } {
  return { base64: toBase64(table), text: textFormat(canonical(table)) };
}

/** Whether `stored` decodes to the same message. Upstream writes map entries in any order. */
export function holdsTargets(stored: string | undefined, base64: string): boolean {
  if (stored === undefined || stored === base64) return stored === base64;
  try {
    return toBase64(TargetsConfig.toObject(TargetsConfig.decode(Buffer.from(stored, "base64")))) === base64;
  } catch {
    return false;
  }
}
