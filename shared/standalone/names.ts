import { type Key, keyFor, type Manifest } from "../core/objects/object.ts";
import { kinds } from "../core/objects/resources.ts";
import { SYSTEM_NAMESPACE } from "../core/objects/well-known.ts";

/** The name of a standalone installation's Deployment, Service and service account. */
export const STANDALONE_NAME = "wakeline";

export const SERVICE_HOST = `${STANDALONE_NAME}.${SYSTEM_NAMESPACE}.svc`;

export const DEPLOYMENT_KEY = keyFor(kinds.Deployment, SYSTEM_NAMESPACE, STANDALONE_NAME);
export const SERVICE_KEY = keyFor(kinds.Service, SYSTEM_NAMESPACE, STANDALONE_NAME);

/** The ConfigMap that holds a standalone installation's fleet file, and the file's key in it. */
export const FLEET_KEY = keyFor(kinds.ConfigMap, SYSTEM_NAMESPACE, `${STANDALONE_NAME}-fleet`);
export const FLEET_FILE = "fleet.yaml";

/** The Secret that holds the installation's self-made certificate, and the role that may write it. */
export const CERTIFICATE_KEY = keyFor(kinds.Secret, SYSTEM_NAMESPACE, `${STANDALONE_NAME}-tls`);
export const CERTIFICATE_ROLE = `${STANDALONE_NAME}-certificate`;

/** The Secret that tells a cluster which dials out how to reach its hub. */
export const ENROLMENT_KEY = keyFor(kinds.Secret, SYSTEM_NAMESPACE, `${STANDALONE_NAME}-hub`);

export const DIAL_OUT_FLAG = "--dial-out";

/** The objects of a standalone installation, in the order in which to delete them. */
export const STANDALONE_PARTS = [DEPLOYMENT_KEY, SERVICE_KEY, FLEET_KEY, CERTIFICATE_KEY];

/** Someone who runs `serve admit` may have chosen the same names, so only this label makes an object ours. */
const PART_LABEL = "wakeline.dev/standalone";

export const partMetadata = ({ name, namespace }: Key): Manifest["metadata"] => ({
  name,
  namespace,
  labels: { [PART_LABEL]: "true" },
});

export const isStandalonePart = ({ metadata }: Manifest): boolean => metadata.labels?.[PART_LABEL] === "true";

/**
 * The suffix of a standalone installation's webhook names. It differs from that of the functions' webhooks, so that
 * applying one installation over the other replaces each webhook whole, including the CA and path added at run time.
 */
export const WEBHOOK_SUFFIX = ".standalone.wakeline.dev";
