import { readFile } from "node:fs/promises";
import { messageOf } from "../../core/values/errors.ts";
import { decodeText } from "../../core/values/yaml.ts";
import { OutsideError } from "../../sdk/failures.ts";

/** How long a token is cached. Tokens are rotated, but on Cloud Run each read of a mounted secret is billed. */
const KEPT_MS = 60_000;

async function readToken(path: string): Promise<string> {
  const token = decodeText(await readFile(path), path).trim();
  if (!/^(\P{Cc}+|-----BEGIN .+)$/su.test(token)) throw new Error(`${path} must hold one token, and nothing else`);
  return token;
}

export function tokenReader(): (path: string) => Promise<string> {
  const reads = new Map<string, { at: number; token: Promise<string> }>();
  return (path) => {
    const last = reads.get(path);
    if (last && Math.abs(Date.now() - last.at) < KEPT_MS) return last.token;
    const token = readToken(path).catch((error) => {
      reads.delete(path);
      throw new OutsideError("NoIdentity", `cannot read the token file: ${messageOf(error)}`);
    });
    reads.set(path, { at: Date.now(), token });
    return token;
  };
}
