import * as z from "zod";
import { noPrometheus } from "../core/metrics/gate.ts";
import type { Sample } from "../core/metrics/measurements.ts";
import { basicAuthorization } from "../core/values/authorization.ts";
import { parseJson } from "../core/values/json.ts";
import { shorten } from "../core/values/text.ts";
import { hostsReason } from "./answers.ts";
import { awsHeaders } from "./aws.ts";
import { PassFailure } from "./failures.ts";
import type { Member } from "./member.ts";
import type { Outside, OutsideResponse } from "./outside.ts";
import type { PrometheusSettings } from "./prometheus-settings.ts";

export type Series = { labels: Sample["labels"]; points: [timeMs: number, value: number][] };

export type Range = { start: Date; end: Date; stepMs: number };

/** A cluster's metrics. Both methods throw a `PassFailure` that says why there is no answer. */
export interface Prometheus {
  /** The service widens the window of a `rate` to the step of a range, as Google's does. */
  widensRates?: boolean;
  /** With `isLarge`, the response may be as large as that of a range query. */
  instant(query: string, time: Date, isLarge?: boolean): Promise<Sample[]>;
  range(query: string, range: Range): Promise<Series[]>;
}

const TIMEOUT_MS = 10_000;
const MOST_BYTES = { small: 2 ** 20, large: 16 * 2 ** 20 };

/** Prometheus sends values as strings, and writes infinity as `+Inf`. */
const pointSchema = z.tuple([
  z.number(),
  z.string().transform((text) => Number(text.replace("Inf", "Infinity") || "NaN")),
]);
const metric = z.record(z.string(), z.string()).default({});

const instantSchema = z.discriminatedUnion("resultType", [
  z.object({ resultType: z.literal("scalar"), result: pointSchema.transform((value) => [{ metric: {}, value }]) }),
  z.object({ resultType: z.literal("vector"), result: z.array(z.object({ metric, value: pointSchema })) }),
]);

const rangeSchema = z.object({
  resultType: z.literal("matrix"),
  result: z.array(z.object({ metric, values: z.array(pointSchema) })),
});

const replySchema = z.object({
  status: z.enum(["success", "error"]),
  data: z.unknown().optional(),
  error: z.string().optional(),
  warnings: z.array(z.string()).nullish(),
  infos: z.array(z.string()).nullish(),
  isPartial: z.boolean().nullish(),
});

/** The prefix of PromQL's informational notes. Older versions of Prometheus list them among the warnings. */
const ADVICE = /^PromQL info:/;

/** Matches the notes that say samples were dropped, such as histograms mixed with floats. */
const LEFT_OUT = /ignored|incompatible|omitted|dropped|partial|truncated/i;

/** Thanos, Mimir and remote storage warn when a part of the data is missing. VictoriaMetrics sets a flag. */
function whyPartial({ warnings, infos, isPartial }: z.infer<typeof replySchema>): string | undefined {
  if (isPartial) return "some of its storage nodes did not answer";
  const notes = [...(warnings ?? []), ...(infos ?? [])];
  // Ignore quoted text: a note quotes the metric's name, which may contain any of those words.
  const leavesOut = (note: string): boolean => LEFT_OUT.test(note.replace(/"[^"]*"/g, ""));
  return warnings?.find((note) => !ADVICE.test(note)) ?? notes.find(leavesOut);
}

const failure = (message: string, reason = "QueryFailed"): PassFailure =>
  new PassFailure({ reason, message: shorten(message, 500) });

function dataOf(answer: OutsideResponse): unknown {
  const { status, body, words } = answer;
  const reply = replySchema.safeParse(parseJson(body.toString())).data;
  if (reply?.status === "error") throw failure(`Prometheus refused the query: ${words ?? reply.error}`);
  if (!reply || status !== 200)
    throw failure(`Prometheus answered with status ${status}, and with no result${hostsReason(answer)}`);
  const partial = whyPartial(reply);
  if (partial !== undefined) throw failure(`Prometheus gave a partial result: ${partial}`);
  return reply.data;
}

const seconds = (ms: number): string => String(ms / 1000);

const FORM = { "content-type": "application/x-www-form-urlencoded" };

async function credentialsFor(
  { tokenFile, googleCredentials, username, aws }: PrometheusSettings,
  call: { url: string; body: string },
  outside: Outside,
): Promise<Record<string, string>> {
  const token = tokenFile ? await outside.fileToken(tokenFile) : googleCredentials && (await outside.googleToken());
  if (!token) return {};
  if (aws)
    return awsHeaders(
      { ...call, service: "aps", region: aws.region, headers: FORM },
      { ...aws, secretAccessKey: token },
    );
  return { authorization: username ? basicAuthorization({ username, password: token }) : `Bearer ${token}` };
}

/** A client for a member's Prometheus. With `namespaces`, every query is restricted to the series of those. */
export function prometheusOf(
  member: Pick<Member, "name" | "prometheus">,
  outside: Outside,
  namespaces?: readonly string[],
): Prometheus {
  const ask = async (
    path: string,
    query: string,
    times: Record<string, string>,
    maxBytes: number,
  ): Promise<unknown> => {
    if (!member.prometheus) throw failure(noPrometheus(member), "NoPrometheus");
    const { tenant, labels = {} } = member.prometheus;
    const isScoped = namespaces !== undefined || Object.keys(labels).length > 0;
    const sent = isScoped
      ? (await import("../core/metrics/narrowing.ts")).narrowed(query, { labels, namespaces })
      : query;
    const url = `${member.prometheus.url.replace(/\/+$/, "")}/api/v1/${path}`;
    const body = new URLSearchParams({ query: sent, ...times, timeout: `${seconds(TIMEOUT_MS)}s` }).toString();
    const answer = await outside.request({
      url,
      hosts: [new URL(url).host],
      // Use POST, since a query that lists pods is soon too long for a URL.
      method: "POST",
      isRead: true,
      headers: { ...FORM, ...(tenant && { "x-scope-orgid": tenant, "thanos-tenant": tenant }) },
      credentials: await credentialsFor(member.prometheus, { url, body }, outside),
      body,
      maxBytes,
      timeoutMs: TIMEOUT_MS,
    });
    return dataOf(answer);
  };
  return {
    widensRates: member.prometheus && new URL(member.prometheus.url).host === "monitoring.googleapis.com",
    async instant(query, time, isLarge) {
      const maxBytes = MOST_BYTES[isLarge ? "large" : "small"];
      const { data } = instantSchema.safeParse(await ask("query", query, { time: seconds(time.getTime()) }, maxBytes));
      if (!data) throw failure("the query must give a number, or an instant vector of numbers");
      return data.result.map(({ metric: labels, value: [, value] }) => ({ labels, value }));
    },
    async range(query, { start, end, stepMs }) {
      const times = { start: seconds(start.getTime()), end: seconds(end.getTime()), step: seconds(stepMs) };
      const { data } = rangeSchema.safeParse(await ask("query_range", query, times, MOST_BYTES.large));
      if (!data) throw failure("Prometheus answered a range query with no matrix of numbers");
      return data.result.map(({ metric: labels, values }) => ({
        labels,
        points: values.map(([time, value]) => [Math.round(time * 1000), value]),
      }));
    },
  };
}
