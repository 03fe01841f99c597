import { Emulator, type EmulatorOptions } from "../../infra/local/emulator.ts";
import { tell } from "./terminal.ts";

/** Runs `work` with a started emulator, and stops every child when it ends, fails or is interrupted. */
export async function withEmulator(
  options: Omit<EmulatorOptions, "progress">,
  work: (emulator: Emulator) => Promise<void>,
): Promise<"done" | "interrupted"> {
  const emulator = new Emulator({ ...options, progress: tell });
  const interrupted = new Promise<"interrupted">((resolve) => {
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => resolve("interrupted"));
  });
  const run = async (): Promise<"done"> => {
    await emulator.start();
    await Promise.race([work(emulator), emulator.crashed().then((error) => Promise.reject(error))]);
    return "done";
  };
  try {
    return await Promise.race([run(), interrupted]);
  } finally {
    await emulator.stop();
  }
}
