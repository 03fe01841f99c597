import { LOOPBACK } from "./processes.ts";

/** Variables to remove: proxies, and those that make Google's libraries look for credentials or assume Google Cloud. */
const UNSAFE =
  /^(K_SERVICE|K_REVISION|FUNCTION_NAME|CLOUD_RUN_JOB|GCE_METADATA_IP|GOOGLE_APPLICATION_CREDENTIALS|WAKELINE_.*|KUBE.*|(grpc|https?|all)_proxy)$/i;

/** A loopback port on which nothing listens. */
const NOWHERE = `${LOOPBACK}:9`;

/** Keeps Google's clients away from the metadata server. If one tried anyway, it would reach only loopback. */
function offMetadataServer(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const host = env.GCE_METADATA_HOST?.startsWith(`${LOOPBACK}:`) ? env.GCE_METADATA_HOST : NOWHERE;
  return { METADATA_SERVER_DETECTION: "none", GCE_METADATA_HOST: host, no_grpc_proxy: `${LOOPBACK},localhost` };
}

/** The environment of the emulator's functions and forwarders. */
export function localEnvironment(
  env: NodeJS.ProcessEnv,
  pubsub: { address: string; project: string },
): NodeJS.ProcessEnv {
  return {
    ...Object.fromEntries(Object.entries(env).filter(([name]) => !UNSAFE.test(name))),
    ...offMetadataServer(env),
    GOOGLE_CLOUD_PROJECT: pubsub.project,
    PUBSUB_EMULATOR_HOST: pubsub.address,
    NODE_ENV: "production",
  };
}

/** The same precautions for a Google client in this process. The libraries read them only from `process.env`. */
export function guardThisProcess(): void {
  Object.assign(process.env, offMetadataServer(process.env));
  delete process.env.GCE_METADATA_IP;
}
