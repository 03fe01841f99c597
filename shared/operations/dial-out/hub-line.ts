import * as z from "zod";
import type { Access } from "../../adapters/kube/access.ts";
import { ApiStore } from "../../adapters/kube/api-store.ts";
import { KubeHttp } from "../../adapters/kube/http.ts";
import { readFailure, resourcePath } from "../../adapters/kube/wire.ts";
import { ASSIGNMENT, MAILBOX, MEMBER, mailboxOf, TRUST_KEY } from "../../controllers/fleet/mailbox/names.ts";
import { type Statement, verified } from "../../controllers/fleet/mailbox/trust.ts";
import { kinds } from "../../core/objects/resources.ts";
import { at, type Json, parseJson, stringify } from "../../core/values/json.ts";
import { after, parseTime } from "../../core/values/time.ts";
import type { Clock } from "../../sdk/clock.ts";
import type { Cluster } from "../../sdk/contract.ts";
import { Unreachable } from "../../sdk/failures.ts";
import { type Enrolment, readEnrolment, storeEnrolment } from "./enrolment.ts";

// A member's connection to its hub. It renews its own token, and follows changes of the hub's CA.

const DAY_MS = 24 * 3_600_000;

/** The requested lifetime. Some API servers grant as little as a day; the lasting token then covers longer outages. */
const TOKEN_LIFETIME_SECONDS = 60 * 24 * 3600;

const STATEMENT_LIMIT_BYTES = 2 ** 20;

const grantSchema = z.object({ status: z.object({ token: z.string(), expirationTimestamp: z.iso.datetime() }) });

const certificatesIn = (pem: string): string[] =>
  pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];

/**
 * Updates the trusted CAs from the hub's signed statement. Those of the previous statement are replaced. Any that no
 * statement named, such as a load balancer's, are kept.
 */
export function withStatement(enrolment: Enrolment, statement: Statement | undefined): Enrolment {
  const { authorities, statement: before } = enrolment;
  // Ignore an older statement. Someone who has a retired CA's key may be replaying it.
  if (!statement || statement.signedAt <= before.signedAt) return enrolment;
  const retired = certificatesIn(before.authority);
  const kept = certificatesIn(authorities ?? "").filter((certificate) => !retired.includes(certificate));
  const all = [...new Set([...kept, ...certificatesIn(statement.authority)])].join("\n");
  return { ...enrolment, statement, authorities: authorities && all };
}

const isUntrusted = (error: unknown): boolean =>
  error instanceof Unreachable &&
  /CERT|SIGNATURE/.test(String((error.cause as NodeJS.ErrnoException | undefined)?.code));

async function accessWith(enrolment: Enrolment, token: string, verifies = true): Promise<Access> {
  const { server, serverName, proxyUrl, authorities } = enrolment;
  const cluster = {
    server,
    "tls-server-name": serverName,
    "proxy-url": proxyUrl,
    "certificate-authority-data": verifies && authorities ? Buffer.from(authorities).toString("base64") : undefined,
    "insecure-skip-tls-verify": !verifies,
  };
  const { signInTo } = await import("../../adapters/kube/sign-in.ts");
  return signInTo({ name: enrolment.hub, cluster, user: { token } })();
}

export class HubLine {
  readonly store: ApiStore;
  private readonly http: KubeHttp;
  private enrolment: Enrolment | undefined;
  private usesLastingToken = false;

  /** The Secret is read again every minute and after a refusal, so a new enrolment needs no new pod. */
  constructor(
    private readonly home: Cluster,
    private readonly clock: Clock,
  ) {
    const credentials = async ({ rejected }: { rejected: boolean }): Promise<Access> => {
      const enrolment = await this.read();
      if (rejected) this.usesLastingToken = !this.usesLastingToken;
      return accessWith(enrolment, (!this.usesLastingToken && enrolment.token) || enrolment.lastingToken);
    };
    this.http = new KubeHttp(credentials, { clock });
    this.store = ApiStore.over(this.http, [ASSIGNMENT, MAILBOX]);
  }

  /** Renews the token if it is due, and otherwise does not contact the hub. Call it after each successful exchange. */
  async renew(): Promise<void> {
    const { cluster, renewAt } = this.enrolment ?? (await this.read());
    const now = this.clock.now();
    const leftMs = (parseTime(renewAt)?.getTime() ?? 0) - now.getTime();
    // Also renew if more than a day is left, which means that the clock was set back.
    if (!this.usesLastingToken && leftMs > 0 && leftMs <= DAY_MS) return;
    const { status, text } = await this.http.request({
      method: "POST",
      path: resourcePath(kinds.ServiceAccount, mailboxOf(cluster), MEMBER, "token"),
      body: stringify({ spec: { expirationSeconds: TOKEN_LIFETIME_SECONDS } }),
    });
    const grant = grantSchema.safeParse(status < 300 ? parseJson(text) : undefined).data?.status;
    if (!grant) throw readFailure("renew the token", status, status < 300 ? "" : text);
    const halfLifeMs = (Date.parse(grant.expirationTimestamp) - now.getTime()) / 2;
    const next = after(now, Math.min(Math.max(halfLifeMs, 60_000), DAY_MS)).toISOString();
    const stated = (await this.store.get(TRUST_KEY))?.data;
    await this.change((stored) => ({ ...this.trusting(stored, stated), token: grant.token, renewAt: next }));
    this.usesLastingToken = false;
  }

  /**
   * If the hub's certificate was not trusted, fetches its statement without verifying TLS, and checks the signature.
   */
  async recover(error: unknown): Promise<void> {
    if (!isUntrusted(error)) return;
    const enrolment = await this.read();
    const scout = new KubeHttp(() => accessWith(enrolment, enrolment.scoutToken, false), { clock: this.clock });
    const path = resourcePath(kinds.ConfigMap, TRUST_KEY.namespace, TRUST_KEY.name);
    const { text } = await scout
      .request({ method: "GET", path, bulk: { mostBytes: STATEMENT_LIMIT_BYTES } })
      .finally(() => scout.close());
    await this.change((stored) => this.trusting(stored, at(parseJson(text), "data")));
  }

  close(): Promise<void> {
    return this.http.close();
  }

  private trusting(enrolment: Enrolment, stated: Json | undefined): Enrolment {
    return withStatement(enrolment, verified(stated, enrolment.trustKey));
  }

  private async read(): Promise<Enrolment> {
    this.enrolment = await readEnrolment(this.home);
    if (!this.enrolment) throw new Error("this cluster is not enrolled: run `wakeline join`");
    return this.enrolment;
  }

  private async change(next: (stored: Enrolment) => Enrolment): Promise<void> {
    await storeEnrolment(this.home, (stored) => stored && next(stored));
    await this.read();
    this.http.signInAgain();
  }
}
