import { execFile } from "node:child_process";
import { packagePath } from "../../infra/local/paths.ts";

export const WAKELINE = packagePath("dist/cli/wakeline.js");

export function run(command, args, { input = "", onOutput = () => {}, ...options } = {}) {
  return new Promise((resolve) => {
    const child = execFile(command, args, { maxBuffer: 1 << 28, ...options }, (error, stdout, stderr) =>
      resolve({ code: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
    );
    child.stdout.on("data", onOutput);
    child.stdin.on("error", () => {}).end(input);
  });
}

/** Runs the built command. It never sees the kubeconfig or fleet file of whoever runs the tests. */
export function wakeline(args, options = {}) {
  const env = { ...process.env, KUBECONFIG: "/dev/null", WAKELINE_FLEET: undefined, ...options.env };
  return run(process.execPath, [WAKELINE, ...args], { ...options, env });
}
