import type { Command } from "commander";
import { example, fleetOption, integerArgument } from "../support/options.ts";

export function addServe(program: Command): void {
  const admitExample = example(
    "wakeline serve admit --fleet fleet.yaml --tls-cert-file tls.crt --tls-private-key-file tls.key --client-ca-file ca.crt",
  );
  program
    .command("serve")
    .description("run a function as a server of your own")
    .addHelpText("after", admitExample)
    .command("admit")
    .description("serve the admission webhook over TLS, following rotated certificates")
    .addOption(fleetOption().makeOptionMandatory())
    .requiredOption("--tls-cert-file <path>", "the server's certificate, in PEM")
    .requiredOption("--tls-private-key-file <path>", "its private key, in PEM")
    .option("--client-ca-file <path>", "the CA that API servers must trust; it is patched into their configurations")
    .option("--address <host>", "the address to listen on; 0.0.0.0 in a container", "127.0.0.1")
    .option("--port <number>", "the port to listen on; 0 picks a free one", integerArgument(0, 65_535), 8000)
    .addHelpText("after", admitExample)
    .action(async (options) => (await import("./admit.ts")).serveAdmit(options));
}
