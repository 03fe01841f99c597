import { Expiring } from "../../core/values/expiring.ts";
import { digest, parseJson, textAt } from "../../core/values/json.ts";
import { remoteFailure, succeeded } from "../../sdk/answers.ts";
import { type AwsKey, awsHeaders } from "../../sdk/aws.ts";
import type { Requester } from "../../sdk/outside.ts";

const ECR_HOST = /^\d{12}\.dkr\.ecr(?:-fips)?\.([a-z0-9-]+)\.(amazonaws\.com(?:\.cn)?)$/;

/** How long a password is cached. It is valid for 12 hours. */
const KEPT_MS = 3_600_000;
const passwords = new Expiring<string>();

export const isEcr = (host: string): boolean => ECR_HOST.test(host);

/** Asks Amazon's API for the password of one of its registries. */
export async function ecrPassword(host: string, key: AwsKey, request: Requester): Promise<string> {
  const [, region = "", domain] = ECR_HOST.exec(host) ?? [];
  const url = `https://api.ecr.${region}.${domain}/`;
  const id = digest({ ...key, url }, 64);
  const kept = passwords.get(id);
  if (kept) return kept;
  const headers = {
    "Content-Type": "application/x-amz-json-1.1",
    "X-Amz-Target": "AmazonEC2ContainerRegistry_V20150921.GetAuthorizationToken",
  };
  const credentials = await awsHeaders({ url, service: "ecr", region, headers, body: "{}" }, key);
  const answer = await request({ url, method: "POST", credentials, body: "{}", maxBytes: 2 ** 20, isRead: true });
  const reply = parseJson(succeeded(answer, `a password for ${host}`).body.toString());
  const token = textAt(reply, "authorizationData", 0, "authorizationToken");
  if (!token) throw remoteFailure("FetchFailed", `${new URL(url).host} gave no password`);
  return passwords.set(id, Buffer.from(token, "base64").toString().replace(/^AWS:/, ""), KEPT_MS);
}
