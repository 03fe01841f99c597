import { watchFile } from "node:fs";
import { dirname, resolve } from "node:path";
import { loadProject, type Project } from "../../infra/bundling/project.ts";
import type { Services } from "../../infra/local/services.ts";
import { messageOf } from "../../shared/core/values/errors.ts";
import { oneLine, print, tell } from "../support/terminal.ts";

/** Polling sees a save however the editor makes it, and on any file system. */
const POLL_MS = 250;

export type FollowedProject = { project: Project; reloadOnSave(services: Services): void };

/** Loads a project, and watches its files from then on, so that a save while the emulator starts is not missed. */
export async function followProject(config: string): Promise<FollowedProject> {
  const watched = new Set<string>();
  let services: Services | undefined;
  let [isStale, isBusy] = [false, false];
  /**
   * The digest of the running code, and the last error shown. Both avoid repeats when, say, an editor writes a backup.
   */
  let [running, told]: (string | undefined)[] = [];

  function watch(file: string): void {
    // Watch the folder too, to notice when a missing import is created.
    for (const path of [file, dirname(file)].filter((path) => !watched.has(path))) {
      watched.add(path);
      watchFile(path, { interval: POLL_MS, persistent: false }, () => {
        isStale = true;
        void catchUp();
      });
    }
  }

  async function reload(into: Services): Promise<void> {
    const project = await loadProject(config, watch);
    if (project.digest !== running) {
      running = undefined;
      await into.reload(project);
      running = project.digest;
    } else if (told === undefined) return;
    told = undefined;
    print(oneLine(`reloaded: ${project.modules.map(({ name }) => name).join(", ")}`));
  }

  async function catchUp(): Promise<void> {
    if (isBusy || !services) return;
    isBusy = true;
    while (isStale) {
      isStale = false;
      await reload(services).catch((error) => {
        const state = running ? "the earlier code still runs" : "fix it, and save again";
        if (told !== messageOf(error)) tell(`error: ${messageOf(error)}\nnot reloaded: ${state}`);
        told = messageOf(error);
      });
    }
    isBusy = false;
  }

  watch(resolve(config));
  const project = await loadProject(config, watch);
  running = project.digest;
  return {
    project,
    reloadOnSave(started) {
      services = started;
      void catchUp();
    },
  };
}
