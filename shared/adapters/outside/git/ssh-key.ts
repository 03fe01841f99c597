import { createPrivateKey, type KeyObject } from "node:crypto";
import ssh2 from "ssh2";
import { InputError } from "../../../core/values/errors.ts";

const word = (value: number): Buffer => Buffer.from(value.toString(16).padStart(8, "0"), "hex");

const fields = (...parts: (Buffer | string)[]): Buffer =>
  Buffer.concat(parts.flatMap((part) => [word(Buffer.byteLength(part)), Buffer.from(part)]));

/** The layout is in OpenSSH's PROTOCOL.key. */
function ed25519ForOpenSsh(key: KeyObject): string {
  const { x = "", d = "" } = key.export({ format: "jwk" });
  const [point, seed] = [Buffer.from(x, "base64url"), Buffer.from(d, "base64url")];
  const secret = Buffer.concat([word(0), word(0), fields("ssh-ed25519", point, Buffer.concat([seed, point]), "")]);
  const padding = Buffer.from([1, 2, 3, 4, 5, 6, 7].slice(0, (8 - (secret.length % 8)) % 8));
  const whole = Buffer.concat([
    Buffer.from("openssh-key-v1\0"),
    fields("none", "none", ""),
    word(1),
    fields(fields("ssh-ed25519", point), Buffer.concat([secret, padding])),
  ]);
  return `-----BEGIN OPENSSH PRIVATE KEY-----\n${whole.toString("base64")}\n-----END OPENSSH PRIVATE KEY-----\n`;
}

/**
 * Converts a key to a format that the SSH library reads. The `flux` command writes PKCS #8, which the library rejects.
 */
export function readableKey(identity: string, passphrase: string | undefined): string {
  if (!(ssh2.utils.parseKey(identity, passphrase) instanceof Error)) return identity;
  try {
    const key = createPrivateKey({ key: identity, passphrase: passphrase ?? "" });
    if (key.asymmetricKeyType === "ed25519") return ed25519ForOpenSsh(key);
    return key.export({ format: "pem", type: key.asymmetricKeyType === "ec" ? "sec1" : "pkcs1" }).toString();
  } catch {
    throw new InputError("spec.secret: identity is not a private key, or password is not its passphrase");
  }
}
