// Preloaded into the functions and forwarders. It moves their clocks by the offset in a file, in opposite directions.
import { readFileSync } from "node:fs";

const sign = process.env.WAKELINE_CLUSTER ? -1 : 1;
let offsetMs = 0;
setInterval(() => {
  offsetMs = sign * Number(readFileSync(process.env.CHAOS_SKEW_FILE, "utf8"));
}, 200).unref();

const RealDate = Date;
const now = () => RealDate.now() + offsetMs;
globalThis.Date = new Proxy(RealDate, {
  construct: (target, args, newTarget) => Reflect.construct(target, args.length > 0 ? args : [now()], newTarget),
  get: (target, name) => (name === "now" ? now : target[name]),
});
