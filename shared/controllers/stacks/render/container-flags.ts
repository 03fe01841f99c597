import { type Json, type JsonObject, listAt } from "../../../core/values/json.ts";

const isSwitchValue = (word: Json | undefined): boolean => word === "true" || word === "false";

/** Whether the word after a bare `--name` is its value. A switch may be followed by an operand instead. */
function isValue(word: Json | undefined, newValue: string): boolean {
  if (typeof word !== "string" || /^-(?![\d.])/.test(word)) return false;
  return isSwitchValue(word) || !isSwitchValue(newValue);
}

const endOfFlags = (words: Json[]): number => (words.includes("--") ? words.indexOf("--") : words.length);

/** Sets the flag's value, and drops any repeats of the flag. `undefined` if the words do not have it. */
function replaceFlag(words: Json[], name: string, value: string): Json[] | undefined {
  const result: Json[] = [];
  let found = false;
  for (let index = 0; index < words.length; index++) {
    const word = words[index] ?? null;
    const [, dashes, flag, sign] = /^(--?)([^=]+)(=?)/.exec(String(word)) ?? [];
    if (flag !== name) {
      result.push(word);
      continue;
    }
    const apart = !sign && isValue(words[index + 1], value);
    if (apart) index++;
    if (!found) result.push(...(apart ? [word, value] : [`${dashes}${name}=${value}`]));
    found = true;
  }
  return found ? result : undefined;
}

/** Replaces a flag where it stands, in `command` or `args` and in the form it has there, or adds it to `args`. */
export function withFlag(container: JsonObject, name: string, value: string): JsonObject {
  const [command, args] = ["command", "args"].map((list) => replaceFlag(listAt(container, list), name, value));
  if (command || args) return { ...container, ...(command && { command }), ...(args && { args }) };
  const present = listAt(container, "args");
  return { ...container, args: present.toSpliced(endOfFlags(present), 0, `--${name}=${value}`) };
}
