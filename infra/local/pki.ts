import { KeyObject, randomBytes, webcrypto } from "node:crypto";
import * as x509 from "@peculiar/x509";
import { LOOPBACK } from "./processes.ts";

export type KeyPair = { cert: string; key: string };

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const DAY_MS = 24 * 3_600_000;

const newKeys = (): Promise<webcrypto.CryptoKeyPair> =>
  webcrypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);

function common(): { serialNumber: string; notBefore: Date; notAfter: Date; signingAlgorithm: typeof ALGORITHM } {
  const [notBefore, notAfter] = [new Date(Date.now() - DAY_MS), new Date(Date.now() + 365 * DAY_MS)];
  return { serialNumber: `01${randomBytes(8).toString("hex")}`, notBefore, notAfter, signingAlgorithm: ALGORITHM };
}

export type Authority = {
  cert: string;
  /** A certificate for loopback that serves both as a server's and as a client's. */
  issue(name: string): Promise<KeyPair>;
};

/** A certificate authority that lasts for one run. Its key never leaves this process. */
export async function createAuthority(name: string): Promise<Authority> {
  const keys = await newKeys();
  const extensions = [
    new x509.BasicConstraintsExtension(true, undefined, true),
    new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
  ];
  const root = await x509.X509CertificateGenerator.createSelfSigned({
    ...common(),
    name: `CN=${name}`,
    keys,
    extensions,
  });
  return {
    cert: `${root.toString("pem")}\n`,
    async issue(subject) {
      const leaf = await newKeys();
      const cert = await x509.X509CertificateGenerator.create({
        ...common(),
        subject: `CN=${subject}`,
        issuer: root.subject,
        publicKey: leaf.publicKey,
        signingKey: keys.privateKey,
        extensions: [
          new x509.SubjectAlternativeNameExtension([{ type: "ip", value: LOOPBACK }]),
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
