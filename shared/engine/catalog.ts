import { ownAnnotation } from "../core/objects/bookkeeping.ts";
import { formatKind, sameKind } from "../core/objects/object.ts";
import { type Controller, kindsOf, type Module, type Watch } from "../sdk/module.ts";
import type { Announcer } from "../sdk/news.ts";
import { noReporting, type Reporting } from "../sdk/reporting.ts";
import { NOTIFIER, type Wakeup } from "./delivery.ts";

/** A controller, with all that the engine needs to run it. */
export type Binding = {
  module: Module;
  controller: Controller;
  /** The primary controller of a kind writes its subjects' status, and acknowledges their refresh requests. */
  isPrimary: boolean;
  reporting: Reporting;
  announcer?: Announcer;
  manager: string;
  /** This controller's own name for one of the engine's annotations on a subject. */
  annotationNameOf: (annotation: string) => string;
};

function bind(module: Module, controller: Controller): Binding {
  const { name, plainAnnotationNames } = controller;
  const isItsKind = ({ resource }: Pick<Watch, "resource">): boolean => sameKind(resource, controller.for.resource);
  const isFirst = module.controllers.find((other) => isItsKind(other.for)) === controller;
  const kind = isFirst ? module.kinds?.find(isItsKind) : undefined;
  return {
    module,
    controller,
    isPrimary: kind !== undefined,
    reporting: kind?.reporting ?? noReporting,
    announcer: kind?.announcer,
    manager: `wakeline-${plainAnnotationNames ? module.name : name}`,
    annotationNameOf: (annotation) => (plainAnnotationNames ? annotation : ownAnnotation(annotation, name)),
  };
}

function refuseRepeats(names: string[], complaint: (name: string) => string): void {
  const repeated = names.find((name, index) => names.indexOf(name) !== index);
  if (repeated !== undefined) throw new Error(complaint(repeated));
}

/** Binds every controller of the modules. Throws if two would share stored names, or two modules define one kind. */
export function bindingsOf(modules: readonly Module[]): Binding[] {
  const bindings = modules.flatMap((module) => module.controllers.map((controller) => bind(module, controller)));
  const controllers = bindings.map(({ controller }) => controller);
  refuseRepeats([NOTIFIER, ...controllers.map(({ name }) => name)], (name) => `two controllers are named ${name}`);
  refuseRepeats(
    controllers
      .filter(({ plainAnnotationNames }) => plainAnnotationNames)
      .map((controller) => formatKind(controller.for.resource)),
    (kind) => `two controllers of ${kind} have plainAnnotationNames`,
  );
  refuseRepeats(
    kindsOf(modules).map(({ resource }) => formatKind(resource)),
    (kind) => `two modules bring the kind ${kind}`,
  );
  return bindings;
}

/** The controllers that a wake-up is for. The notifier runs only when it is named. */
export function bindingsFor(bindings: readonly Binding[], wakeup: Wakeup): Binding[] {
  return bindings.filter(
    ({ controller }) =>
      sameKind(controller.for.resource, wakeup) &&
      (wakeup.controller ? wakeup.controller === controller.name : controller.name !== NOTIFIER),
  );
}
