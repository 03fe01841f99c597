/** Long enough for any list of causes that a person would read. */
const MESSAGE_LIMIT = 4096;

const MOST_LISTED = 5;

export function shorten(message: string, limit = MESSAGE_LIMIT): string {
  return message.length <= limit ? message : `${Buffer.from(message.slice(0, limit - 1)).toString()}…`;
}

/** The first items of a long list, and one that counts the rest. */
export function firstFew(items: readonly string[], most = MOST_LISTED): string[] {
  return items.length > most ? [...items.slice(0, most), `and ${items.length - most} more`] : [...items];
}

/** A message that names the first few of many causes. */
export const summarize = (causes: readonly string[]): string => firstFew(causes).join("; ");

/** Cuts a field path before the first user-chosen key. In a malformed Secret, such a key may be part of a value. */
export function withoutUserKeys(path: string): string {
  return path.replace(
    /\b(data|stringData|binaryData|labels|matchLabels|annotations|nodeSelector)[.[].*|\[(?!\d+\]).*/s,
    "$1",
  );
}

/** Quotes a word, if necessary, for a command that users paste into a shell. */
export const shellWord = (word: string): string =>
  /^[\w@%+:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
