import { patchBetween } from "../../../core/merge/merge-patch.ts";
import { conditionsOf } from "../../../core/objects/conditions.ts";
import { routeReadiness } from "../../../core/objects/gateway-readiness.ts";
import { describe, type Live, patched } from "../../../core/objects/object.ts";
import { kinds } from "../../../core/objects/resources.ts";
import { isPodReady } from "../../../core/objects/workload.ts";
import { digest, equal, type JsonObject, listAt, objectAt } from "../../../core/values/json.ts";
import type { Change, Cluster, Failure } from "../../../sdk/contract.ts";
import { accepted, PassFailure } from "../../../sdk/failures.ts";
import { allOf } from "../../../sdk/parallel.ts";
import { ENDPOINT_SLICE, ROUTE_KINDS, TEMPLATE_HASH } from "../names.ts";
import { faultOf, pausedFault, routeFault, serviceFault, unusable, type Workings } from "./faults.ts";
import {
  type Entry,
  entriesOf,
  ownersRules,
  pinPatch,
  returnPatch,
  rulesOf,
  serviceLoanOf,
  splitPatch,
} from "./loans.ts";
import type { Flow, Move, Traffic } from "./port.ts";
import { canaryName, namesService, type Preview, servicesOf } from "./rules.ts";
import {
  canaryFor,
  canaryHolder,
  endpointsAmong,
  mirrored,
  mirrors,
  selectedRevision,
  selectsPods,
} from "./services.ts";
import { slicesOf } from "./watches.ts";

// Implements `Traffic` with the Gateway API's routes, the Services that they lead to, and those Services' endpoints.
//
// A release "borrows" a route or Service: it changes a field for the time being, and records that in an annotation. It
// "pins" a Service by narrowing its selector to one revision. A "canary" is a second Service for the new pods.

/** What a release wants of the gateway. With no routes and no templates, all that it borrowed is to be given back. */
export type Asking = Workings & { release: Live; routes: string[]; preview?: Preview; pods: Live[]; update?: string };

type Reading = {
  /** The routes that the release names or has borrowed. */
  routes: Live[];
  /** All Services of the namespace. */
  services: Live[];
  /** The Services whose traffic the release splits. */
  members: Live[];
  slices: Live[];
  serviceFault: Failure | undefined;
};

const nameOf = ({ metadata }: Live): string => metadata.name;
const revisionOf = (pod: Live): string | undefined => pod.metadata.labels?.[TEMPLATE_HASH];

/**
 * Whether the gateway has accepted or refused the route. An abort must not wait for someone else's unresolved back end.
 */
function hasAnswer(route: Live): boolean {
  const parents = listAt(route, "status", "parents").map((parent) => ({
    ...objectAt(parent),
    conditions: conditionsOf(parent).filter(({ type }) => type === "Accepted"),
  }));
  return routeReadiness(patched(route, { status: { parents } })).state !== "progressing";
}

class Gateway implements Traffic {
  readonly flow: Flow;
  readonly services: string[];
  private readonly release: string;

  constructor(
    private readonly asking: Asking,
    private readonly reading: Reading,
    private readonly cluster: Cluster,
  ) {
    this.release = nameOf(asking.release);
    this.services = reading.members.map(nameOf);
    this.flow = this.readFlow();
  }

  get fault(): Failure | undefined {
    const faults = this.asking.routes.map((name) => {
      const found = this.reading.routes.filter((route) => nameOf(route) === name);
      const [first] = found;
      if (!first) return faultOf("RouteNotFound", `there is no HTTPRoute or GRPCRoute ${name} in this namespace`);
      const leading = found.filter((route) => this.reachedBy(route).length > 0);
      if (leading.length === 0) return unusable(first, "leads to no Service that selects this workload's pods");
      return leading.map((route) => routeFault(route, this.entriesAt(route, 0))).find(Boolean);
    });
    return this.reading.serviceFault ?? faults.find(Boolean);
  }

  get carried(): number {
    return this.reading.routes.some((route) => this.namesCanary(route)) ? (this.flow.share ?? 0) : 0;
  }

  get fingerprint(): string {
    const routes = this.reading.routes.map((route) => [nameOf(route), this.ourEntries(route), this.namesCanary(route)]);
    return digest([routes, this.borrowed.map((service) => serviceLoanOf(service) ?? null), this.flow.pins.join()], 12);
  }

  async make(move: Move): Promise<void> {
    for (const change of this.changesFor(move)) {
      const { result, live } = accepted(await this.cluster.write(change));
      if (result === "paused" && live) throw new PassFailure(pausedFault(live));
    }
  }

  private changesFor(move: Move): Change[] {
    const { routes, members } = this.reading;
    const patch = (live: Live, changes: JsonObject | undefined): Change[] =>
      changes ? [{ do: "patch", live, patch: changes }] : [];
    switch (move.do) {
      case "route":
        return routes.flatMap((route) => patch(route, this.routePatch(route, move.share)));
      case "pin":
        return members
          .filter((service) => this.pinOf(service) !== move.revision)
          .flatMap((service) => patch(service, pinPatch(service, this.release, move.revision)));
      case "aim":
        if (!move.revision) return this.canaries.map((live) => ({ do: "delete", live }));
        return members.flatMap((service): Change[] => {
          const [live, object] = [this.canaryOf(service), canaryFor(service, this.release, move.revision)];
          return live ? patch(live, patchBetween(mirrored(live), mirrored(object))) : [{ do: "create", object }];
        });
      case "free strays":
        return [
          ...this.strayRoutes.flatMap((route) => patch(route, this.routePatch(route, this.flow.share))),
          ...this.strayServices.flatMap((service) => patch(service, pinPatch(service, this.release, undefined))),
        ];
      case "give back":
        return [
          ...routes.flatMap((route) => {
            const others = entriesOf(route).filter(({ release }) => release !== this.release);
            const rest = others.length > 0 ? splitPatch(route, others) : returnPatch(route);
            return patch(route, this.ourEntries(route).length > 0 ? rest : undefined);
          }),
          ...this.borrowed.flatMap((service) => patch(service, returnPatch(service))),
        ];
    }
  }

  private readFlow(): Flow {
    const { routes, members, slices } = this.reading;
    const given = routes.flatMap((route) => {
      const shares = this.ourEntries(route).filter(({ service }) => this.reachedBy(route).includes(service));
      // Rules that name the canary count as a share, even if someone has removed the annotation.
      return [...shares.flatMap(({ share }) => share ?? []), ...(this.namesCanary(route) ? [0] : [])];
    });
    const share = given.length > 0 ? Math.max(...given) : undefined;
    const fresh = this.asking.pods.filter((pod) => isPodReady(pod) && revisionOf(pod) === this.asking.update);
    const counts = members.map((service) =>
      this.canaryOf(service)?.metadata.deletionTimestamp
        ? 0
        : endpointsAmong(fresh, canaryName(nameOf(service)), slices).length,
    );
    const isBorrowed =
      [this.borrowed, this.canaries, ...routes.map((route) => this.ourEntries(route))].flat().length > 0;
    return {
      isBorrowed,
      pins: members.map((service) => this.pinOf(service)),
      canaries: members.map((service) => selectedRevision(this.canaryOf(service))),
      hasCanaries: this.canaries.length > 0,
      areCanariesCurrent: members.every((service) => {
        const canary = this.canaryOf(service);
        return canary && mirrors(canary, canaryFor(service, this.release, selectedRevision(canary)));
      }),
      endpoints: counts.length > 0 ? Math.min(...counts) : 0,
      hasRoutes: routes.some((route) => this.reachedBy(route).length > 0),
      share,
      isIntact: routes.every((route) => !this.routePatch(route, share)),
      hasStrays: this.strayRoutes.length + this.strayServices.length > 0,
      unconfirmed: [
        ...routes.map((route) => this.unaccepted(route, !isBorrowed || share !== undefined)),
        ...members.map((service) => this.unfollowed(service)),
      ].find(Boolean),
    };
  }

  private unaccepted(route: Live, mustResolve: boolean): string | undefined {
    const { state, message } = routeReadiness(route);
    const isConcerned = this.reachedBy(route).length + this.ourEntries(route).length > 0;
    const isAwaited = isConcerned && state !== "ready" && (mustResolve || !hasAnswer(route));
    return isAwaited ? `${describe(route)}: ${message}` : undefined;
  }

  private unfollowed(service: Live): string | undefined {
    const [pin, { pods }] = [this.pinOf(service), this.asking];
    const listed = endpointsAmong(pods, nameOf(service), this.reading.slices);
    const lacksAll = listed.length === 0 && pods.some((pod) => isPodReady(pod) && revisionOf(pod) === pin);
    return pin && (lacksAll || listed.some((pod) => revisionOf(pod) !== pin))
      ? `the endpoints of ${describe(service)} do not follow its selector yet`
      : undefined;
  }

  private get borrowed(): Live[] {
    return this.reading.services.filter((service) => serviceLoanOf(service)?.release === this.release);
  }

  private get canaries(): Live[] {
    return this.reading.services.filter((one) => canaryHolder(one) === this.release && !one.metadata.deletionTimestamp);
  }

  private get strayServices(): Live[] {
    return this.borrowed.filter(
      (service) => serviceLoanOf(service)?.revision && !this.reading.members.includes(service),
    );
  }

  private get strayRoutes(): Live[] {
    return this.reading.routes.filter((route) =>
      this.ourEntries(route).some(
        ({ service, share }) => share !== undefined && !this.reachedBy(route).includes(service),
      ),
    );
  }

  private pinOf(service: Live): string | undefined {
    return serviceLoanOf(service)?.release === this.release ? selectedRevision(service) : undefined;
  }

  private canaryOf(service: Live): Live | undefined {
    return this.reading.services.find((other) => nameOf(other) === canaryName(nameOf(service)) && canaryHolder(other));
  }

  private ourEntries(route: Live): Entry[] {
    return entriesOf(route).filter(({ release }) => release === this.release);
  }

  /** The Services whose requests the release splits in this route. */
  private reachedBy(route: Live): string[] {
    const reached = this.asking.routes.includes(nameOf(route))
      ? servicesOf(ownersRules(route), route.metadata.namespace)
      : [];
    return reached.filter((name) => this.services.includes(name));
  }

  private namesCanary(route: Live): boolean {
    return this.reachedBy(route).some((name) =>
      namesService(rulesOf(route), canaryName(name), route.metadata.namespace),
    );
  }

  /**
   * The route's entries for this share. An entry stays after its share is gone, so the release still awaits that route.
   */
  private entriesAt(route: Live, share: number | undefined): Entry[] {
    const [reached, before] = [this.reachedBy(route), entriesOf(route)];
    const isTouched = share !== undefined || this.namesCanary(route);
    const services = new Set([...before.map(({ service }) => service), ...(isTouched ? reached : [])]);
    return [...services].map((service) => {
      const entry = before.find((one) => one.service === service);
      if (entry && entry.release !== this.release && !reached.includes(service)) return entry;
      const split = reached.includes(service) && share !== undefined && { share, preview: this.asking.preview };
      return { release: this.release, version: entry?.version ?? "", service, ...split };
    });
  }

  /** `undefined` if the route is at this share already. */
  private routePatch(route: Live, share: number | undefined): JsonObject | undefined {
    const entries = this.entriesAt(route, share);
    const isOurs = ({ release }: Entry): boolean => release === this.release;
    if (!entries.some(isOurs) || (equal(entries, entriesOf(route)) && !splitPatch(route, entries).spec))
      return undefined;
    const version = route.metadata.resourceVersion;
    return splitPatch(
      route,
      entries.map((entry) => (isOurs(entry) ? { ...entry, version } : entry)),
    );
  }
}

export async function readGateway(asking: Asking, cluster: Cluster): Promise<Traffic> {
  const { name: release, namespace } = asking.release.metadata;
  const [services = [], ...lists] = await allOf([
    cluster.list({ ...kinds.Service, namespace }),
    ...ROUTE_KINDS.map(({ group, kind }) => cluster.list({ group, kind, namespace })),
  ]);
  const isNamed = (route: Live): boolean => asking.routes.includes(nameOf(route));
  const routes = lists
    .flat()
    .filter((route) => isNamed(route) || entriesOf(route).some((one) => one.release === release));
  const reached = routes.filter(isNamed).flatMap((route) => servicesOf(ownersRules(route), namespace));
  const isBorrowed = (service: Live): boolean => serviceLoanOf(service)?.release === release;
  const leading = services.filter(
    (service) =>
      (isBorrowed(service) || reached.includes(nameOf(service))) &&
      asking.templates.some((labels) => selectsPods(service, labels)),
  );
  const faults = await allOf(
    leading.map(async (service) => {
      const namesake = services.find((other) => nameOf(other) === canaryName(nameOf(service)));
      return isBorrowed(service) ? undefined : serviceFault(service, namesake, asking, cluster);
    }),
  );
  const members = leading.filter((_, index) => !faults[index]);
  const slices =
    members.length > 0
      ? await cluster.list({ ...ENDPOINT_SLICE, namespace, selector: slicesOf(members.map(nameOf)) })
      : [];
  return new Gateway(asking, { routes, services, members, slices, serviceFault: faults.find(Boolean) }, cluster);
}
