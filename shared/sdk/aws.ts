export type AwsKey = { accessKeyId: string; secretAccessKey: string; sessionToken?: string };

export type AwsCall = { url: string; service: string; region: string; headers: Record<string, string>; body: string };

/** Signs a POST with AWS Signature Version 4. Returns all headers to send, including the call's own. */
export async function awsHeaders({ url, headers, ...call }: AwsCall, key: AwsKey): Promise<Record<string, string>> {
  const { host, pathname: path } = new URL(url);
  const { sign } = (await import("aws4")).default;
  const signed = sign({ ...call, host, path, method: "POST", headers: { ...headers } }, key).headers ?? {};
  return Object.fromEntries(Object.entries(signed).map(([name, value]) => [name.toLowerCase(), String(value)]));
}
