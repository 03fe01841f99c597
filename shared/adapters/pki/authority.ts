import { KeyObject, randomBytes, webcrypto } from "node:crypto";
import * as x509 from "@peculiar/x509";

export type KeyPair = { cert: string; key: string };

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const DAY_MS = 24 * 3_600_000;

const newKeys = (): Promise<webcrypto.CryptoKeyPair> =>
  webcrypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);

function common(now: Date): {
  serialNumber: string;
  notBefore: Date;
  notAfter: Date;
  signingAlgorithm: typeof ALGORITHM;
} {
  const [notBefore, notAfter] = [new Date(now.getTime() - DAY_MS), new Date(now.getTime() + 365 * DAY_MS)];
  return { serialNumber: `01${randomBytes(8).toString("hex")}`, notBefore, notAfter, signingAlgorithm: ALGORITHM };
}

export type Authority = {
  cert: string;
  /** A certificate for `host`, by default loopback, that serves both as a server's and as a client's. */
  issue(name: string, host?: { type: "dns" | "ip"; value: string }): Promise<KeyPair>;
};

/** A certificate authority that lasts for a year. Its key never leaves this process. */
export async function createAuthority(name: string, now = new Date()): Promise<Authority> {
  const keys = await newKeys();
  const extensions = [
    new x509.BasicConstraintsExtension(true, undefined, true),
    new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
  ];
  const root = await x509.X509CertificateGenerator.createSelfSigned({
    ...common(now),
    name: `CN=${name}`,
    keys,
    extensions,
  });
  return {
    cert: `${root.toString("pem")}\n`,
    async issue(subject, host = { type: "ip", value: "127.0.0.1" }) {
      const leaf = await newKeys();
      const cert = await x509.X509CertificateGenerator.create({
        ...common(now),
        subject: `CN=${subject}`,
        issuer: root.subject,
        publicKey: leaf.publicKey,
        signingKey: keys.privateKey,
        extensions: [
          new x509.SubjectAlternativeNameExtension([host]),
          new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth, x509.ExtendedKeyUsage.clientAuth]),
        ],
      });
      return {
        cert: `${cert.toString("pem")}\n`,
        key: KeyObject.from(leaf.privateKey).export({ type: "pkcs8", format: "pem" }).toString(),
      };
    },
  };
}
