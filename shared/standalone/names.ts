import { SYSTEM_NAMESPACE } from "../core/objects/marks.ts";

/** The name of a standalone installation's Deployment, Service and service account. */
export const STANDALONE_NAME = "wakeline";

/** The Secret in which it keeps the certificate that it makes. */
export const CERTIFICATE_SECRET = "wakeline-tls";

export const SERVICE_HOST = `${STANDALONE_NAME}.${SYSTEM_NAMESPACE}.svc`;

/**
 * Ends its webhooks' names. They differ from those of the functions, so that applying one installation over the other
 * replaces each webhook whole, with the CA and the path that the process added to it.
 */
export const WEBHOOK_SUFFIX = ".standalone.wakeline.dev";
