import domain from "node:domain";

/**
 * Stops the Functions Framework from running each request in a Node domain. Domains make Node track every promise,
 * which costs a sixth of a reconcile's time. Without them, an uncaught error ends the instance and not just its
 * request. That is harmless, since the messages are redelivered. Use it only for HTTP functions: the framework's other
 * function types need `process.domain`.
 */
export function serveWithoutDomains(): void {
  Object.assign(domain, { create: () => ({ on: (): void => {}, run: (work: () => void): void => work() }) });
}
