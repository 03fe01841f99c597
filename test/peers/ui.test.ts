import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer as createTcpServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { serveUi } from "../../cli/ui/server.ts";
import { Emulator } from "../../infra/local/emulator.ts";
import { writeKubeconfig } from "../../infra/local/kubeconfig.ts";
import { patched } from "../../shared/core/objects/object.ts";
import { isPaused } from "../../shared/core/objects/well-known.ts";
import { formatYaml } from "../../shared/core/values/yaml.ts";
import { systemClock } from "../../shared/sdk/clock.ts";
import { launchBrowser, openPage, photograph } from "../support/browser.ts";
import { WAKELINE, wakeline } from "../support/cli.ts";
import { gateOf } from "../support/gates.ts";
import { describeWith } from "../support/peers.ts";
import { workload as released } from "../support/releases.ts";
import { configMap, secret, serviceOf, stackOf } from "../support/stacks.ts";
import { HEARTBEAT, reportedStack, watchedFleet } from "../support/watched-fleet.ts";
import { ours, workload } from "../support/workloads.ts";
import { eventually, TestCluster } from "../support/world.ts";

const PASSWORD = "hunter2-hunter2";
const MARKUP = '<img src=x onerror="document.title=1">';

function suite(programs) {
  const dir = mkdtempSync(join(tmpdir(), "wakeline-ui-"));
  const emulator = new Emulator({ dir, clusters: 3, progress() {} });
  // It takes connections and never answers, as a cluster behind a broken route does.
  const silent = createTcpServer(() => {});
  const answers = [];
  let [hub, clusters, ui, browser, page, faults, address, origin] = [];

  const app = (namespace, name, image, more) =>
    workload("Deployment", namespace, name, { image, replicas: 2, ...more });
  const stack = (namespace, name, ...objects) => stackOf(objects, {}, { namespace, name });
  const shop = (image) =>
    ours("FleetRollout", "wakeline-system", "shop", {
      stacks: [
        {
          name: "shop",
          namespace: "shop",
          sources: [{ objects: [app("shop", "shop", image), serviceOf({}, "shop")] }],
        },
      ],
      waves: [{ count: 1 }, { approval: true }],
    });
  const inPhase = (phase) =>
    hub.until(
      shop(""),
      ({ status, metadata }) => status?.observedGeneration === metadata.generation && status.phase === phase,
    );
  const see = (text, within = page) => within.getByText(text).first().waitFor();
  const press = (name, within = page) => within.getByRole("button", { name, exact: true }).click();

  /** Gives the text of the question. */
  async function order(verb) {
    await press(`${verb}…`);
    const dialog = page.getByRole("dialog");
    const question = await dialog.innerText();
    await photograph(page, `ask-${verb.toLowerCase()}`);
    await press(verb, dialog);
    await dialog.waitFor({ state: "detached" });
    return question;
  }

  beforeAll(async () => {
    [browser] = await Promise.all([
      launchBrowser(programs.chromium),
      emulator.start(),
      once(silent.listen(0, "127.0.0.1"), "listening"),
    ]);
    clusters = emulator.names.map((name) => new TestCluster(name, emulator.kubeconfig));
    [hub] = clusters;
    const dead = join(dir, "dead.kubeconfig");
    await writeKubeconfig(dead, [
      { name: "edge-1", cluster: { server: `https://127.0.0.1:${silent.address().port}` }, user: { token: "none" } },
    ]);
    const members = [
      // Only dev-3 keeps the functions' account, which may list and not watch.
      ...emulator.services.members.map((member) =>
        member.name === "dev-3"
          ? member
          : { ...member, connection: { kubeconfig: emulator.kubeconfig, context: member.name } },
      ),
      { name: "edge-1", labels: { env: "edge" }, modules: { stacks: {} }, connection: { kubeconfig: dead } },
    ];
    const fleet = join(dir, "page-fleet.yaml");
    writeFileSync(fleet, formatYaml({ clusters: members }));
    ui = spawn(process.execPath, [WAKELINE, "ui", "--fleet", fleet, "--port", "0", "--no-open"], {
      stdio: ["ignore", "pipe", "ignore"],
    });
    [address] = await once(createInterface({ input: ui.stdout }), "line");
    ({ origin } = new URL(address));
    ({ page, faults } = await openPage(browser, address));
    page.on("response", (response) =>
      response.text().then(
        (text) => answers.push(text),
        () => {},
      ),
    );
  });
  afterAll(async () => {
    ui?.kill();
    silent.close();
    await Promise.all([browser?.close(), emulator.stop()]);
    rmSync(dir, { recursive: true, force: true });
  });

  test("an empty fleet says so, and the address holds no token", async () => {
    await see("1 of 4 clusters have not answered");
    expect(page.url()).toBe(`${origin}/`);
    await photograph(page, "fleet-empty");
  });

  test("the fleet follows the clusters, with failures first and a dead cluster shown as dead", async () => {
    await hub.apply(shop("shop:1.4.1"));
    await inPhase("AwaitingApproval");
    await hub.patch(shop(""), {
      metadata: { annotations: { "wakeline.dev/approve": `${(await hub.get(shop(""))).status.revision}/all` } },
    });
    for (const cluster of clusters) {
      await Promise.all(["billing", "platform"].map((name) => cluster.namespace(name)));
      const payments = app("billing", "payments", cluster.name === "dev-3" ? "payments:broken" : "payments:2.0.3", {
        spec: { progressDeadlineSeconds: 2 },
      });
      await cluster.apply(
        stack(
          "billing",
          "payments",
          payments,
          secret("db", { password: PASSWORD }),
          configMap("settings", { a: "b" }),
          serviceOf({}, "payments"),
        ),
      );
      await cluster.apply(stack("platform", "ingress", app("platform", "ingress", "ingress:v1.12.0")));
    }
    await hub.apply(stack("platform", "search", app("platform", "search", "search:8.17")));
    await inPhase("Complete");
    await hub.apply(shop("shop:1.4.2"));
    await page.getByRole("link", { name: /payments in dev-3: RolloutFailed broken/ }).waitFor();
    await page.getByRole("link", { name: "shop in dev-1: Ready 1.4.2" }).waitFor();
    await see("AwaitingApproval");
    await page.getByRole("columnheader", { name: /edge-1\s*unreachable/ }).waitFor();
    expect(await page.getByRole("rowheader").getByRole("link").allInnerTexts()).toEqual([
      "payments",
      "ingress",
      "search",
      "shop",
    ]);
    await photograph(page, "fleet");
    await press("Theme: auto");
    await press("Theme: light");
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    await eventually("the dark theme", async () => (await background()) === "rgb(17, 21, 27)");
    await photograph(page, "fleet-dark");
    await press("Theme: dark");
  });

  test("the page and explain lead to the failing pod, which has one row that a search by label keeps", async () => {
    const fleet = ["--fleet", emulator.services.fleetFile];
    const { stdout } = await wakeline(["explain", "stack/payments", "-n", "billing", "--cluster", "dev-3", ...fleet]);
    expect(stdout).toMatch(/at: +Pod billing\/payments-\S+ in dev-3\n +try: kubectl .* -n billing --context dev-3/);
    await page.goto(`${origin}/?q=env%3Dprod`);
    await see("payments", page.getByRole("region", { name: "Needs attention" }));
    await page.getByRole("rowheader").getByRole("link", { name: "payments" }).click();
    await see(/^Pod/, page.getByRole("region", { name: "Why" }));
    expect(page.url()).toBe(`${origin}/stacks/dev-3/billing/payments`);
    await photograph(page, "why");
    await page.goto(`${origin}/rollouts/shop`);
    await see(/image: "shop:1.4.1" → "shop:1.4.2"/, page.getByRole("region", { name: "What changed" }));
    await photograph(page, "changes");
  });

  test("a link with an old token leaves a working browser signed in", async () => {
    await page.goto(`${origin}/?token=old`);
    await page.getByRole("link", { name: "shop in dev-1: Ready 1.4.2" }).waitFor();
    // The browser logs the refusal of that token.
    expect(faults.splice(0).filter((fault) => !fault.includes("401"))).toEqual([]);
  });

  test("status --all and --check say the same in a terminal", async () => {
    const { code, stdout } = await wakeline(["status", "--all", "--check", "--fleet", emulator.services.fleetFile]);
    expect(stdout).toMatch(/shop\/shop +Ready 1\.4\.2 \(\S+\) +Ready 1\.4\.1 /);
    expect(stdout).toMatch(/billing\/payments .*Failed: RolloutFailed broken/);
    expect(code).toBe(1);
    expect(
      (await wakeline(["status", "--check", "--cluster", "dev-2", "--fleet", emulator.services.fleetFile])).code,
    ).toBe(0);
  });

  test("the keyboard alone gets from a search to the failing pod, at an address that can be shared", async () => {
    await page.keyboard.press("/");
    await page.keyboard.type("payments");
    await eventually("one row", async () => (await page.getByRole("rowheader").count()) === 1);
    expect(page.url()).toBe(`${origin}/?q=payments`);
    await page.getByRole("rowheader").getByRole("link").focus();
    for (const key of ["ArrowRight", "ArrowRight", "ArrowRight", "Enter"]) await page.keyboard.press(key);
    await see("container app: CrashLoopBackOff");
    expect(page.url()).toBe(`${origin}/stacks/dev-3/billing/payments`);
    await page.reload();
    await see("container app: CrashLoopBackOff");
    await see("Secret");
    await photograph(page, "stack");
  });

  test("keys and clicks that come faster than the page is painted all count", async () => {
    const { page: quick } = await openPage(browser, address);
    onTestFinished(() => quick.context().close());
    // A mutation observer is called before the next paint, which is sooner than any hand.
    await quick.addInitScript(() =>
      new MutationObserver((_, observer) => {
        const link = document.querySelector('nav a[href="/rollouts"]');
        if (link) observer.disconnect();
        link?.click();
      }).observe(document, { subtree: true, childList: true }),
    );
    await quick.reload();
    await quick.getByRole("link", { name: "shop", exact: true }).click();
    await see("Waits for approval", quick);
    const asked = await quick.evaluate(async () => {
      const ask = async (label) => {
        await [...document.querySelectorAll("button")].find((button) => button.textContent === label).click();
        return document.querySelector("dialog[open] h2")?.textContent;
      };
      const first = await ask("Abort…");
      const dialog = document.querySelector("dialog");
      const closed = new Promise((resolve) => dialog.addEventListener("close", resolve));
      if (!dialog.open) return [first];
      dialog.close();
      const second = await ask("Pause…");
      await closed;
      await new Promise(requestAnimationFrame);
      return [first, second, document.querySelector("dialog[open] h2")?.textContent];
    });
    expect(asked).toEqual(["Abort shop?", "Pause shop?", "Pause shop?"]);
  });

  test("a rollout shows what its wave waits for, and each order asks first and names its revision and command", async () => {
    await page.getByRole("link", { name: "Rollouts" }).click();
    await page.getByRole("link", { name: "shop", exact: true }).click();
    await see("Waits for approval");
    await photograph(page, "rollout");
    const { revision, completedRevision } = (await hub.get(shop(""))).status;
    await press("Abort…");
    await page.keyboard.press("Escape");
    expect(await order("Pause")).toContain("wakeline rollout pause shop");
    expect(isPaused(await hub.get(shop("")))).toBe(true);
    await order("Resume");
    expect(await order("Abort")).toMatch(
      new RegExp(`${revision}.*${completedRevision}.*wakeline rollout abort shop`, "s"),
    );
    await inPhase("RolledBack");
    await see("Abandoned");
    await see(/^by \S/, page.getByRole("region", { name: "History" }));
    await photograph(page, "rollout-rolled-back");
  });

  test("an order for a revision that has been replaced meanwhile is refused", async () => {
    await hub.apply(shop("shop:1.4.3"));
    await see("Waits for approval");
    await press("Promote…");
    await hub.apply(shop("shop:1.4.4"));
    const { revision } = (await inPhase("AwaitingApproval")).status;
    await press("Promote", page.getByRole("dialog"));
    await see("moved on since you were asked");
    await press("Cancel");
    await page.getByRole("region", { name: "History" }).getByText(revision).waitFor();
    await see("Waits for approval");
    expect(await order("Promote")).toMatch(new RegExp(`${revision}.*wakeline rollout promote shop`, "s"));
    await inPhase("Complete");
  });

  test("a release shows its batches and gates, and takes promote and abort", async () => {
    const namespace = await hub.namespace("batched");
    const web = (image, pace) =>
      patched(released("Deployment", namespace, image, { batches: "1,50%,100%", ...pace }), { spec: { replicas: 4 } });
    const manual = { "batch-soak": "1h" };
    await hub.apply(web("web:1", manual));
    await hub.until(
      web(""),
      ({ status, metadata }) => status.readyReplicas === 4 && metadata.annotations["wakeline.dev/released-template"],
    );
    await hub.apply(gateOf(namespace, "vector(0)"), web("web:2", { ...manual, "batch-gates": "errors" }));
    await page.getByRole("link", { name: "Rollouts" }).click();
    await page.getByRole("link", { name: "Deployment/web" }).waitFor();
    await photograph(page, "rollouts");
    await page.getByRole("link", { name: "Deployment/web" }).click();
    await see("1 of 1");
    await see("errors", page.getByRole("region", { name: "Gates" }));
    expect(await page.getByRole("button", { name: "Promote…" }).count()).toBe(0);
    expect(await order("Skip gates")).toMatch(
      /batch 2 of 3 may go.*wakeline release promote batchrelease\/web-\w+ -n batched --cluster dev-1.*--skip-gates/is,
    );
    await see("2 of 2");
    await photograph(page, "release");
    await order("Abort");
    await see("reverted");
  });

  test("restarts show what runs now and what is next", async () => {
    const selector = { matchLabels: { app: "slow" } };
    const slow = app("platform", "slow", "slow:1");
    await hub.apply(
      slow,
      ours("RestartSchedule", "platform", "nightly", {
        schedule: "0 3 * * *",
        timeZone: "Europe/Berlin",
        restart: { selector },
      }),
    );
    const windows = [{ start: "0 0 29 2 *", duration: "1m" }];
    await hub.apply(
      ours("Restart", "platform", "after-rotation", { selector, windows }),
      ours("Restart", "platform", "by-hand", { selector: { matchLabels: { app: "search" } } }),
    );
    await page.getByRole("link", { name: "Restarts" }).click();
    await see("Deployment/slow", page.getByRole("region", { name: "Running now" }));
    await see("Europe/Berlin", page.getByRole("region", { name: "Scheduled next" }));
    await see("by-hand", page.getByRole("region", { name: "Finished" }));
    await see(/ 20\d\d, 03:00, Europe\/Berlin/);
    await photograph(page, "restarts");
    await page.getByRole("searchbox").fill("app=slow");
    await see("nightly", page.getByRole("region", { name: "Scheduled next" }));
    await page.getByRole("searchbox").fill("nonesuch");
    await see("Nothing here matches", page.getByRole("region", { name: "Scheduled next" }));
  });

  test("text from a cluster stays text, and no answer has held a Secret's data", async () => {
    await hub.apply(
      stackOf(
        [],
        {
          sources: [{ objects: [configMap("a", {})] }],
          overrides: [{ name: MARKUP, target: { name: "a" }, containers: [{ name: "x", image: "y" }] }],
        },
        { namespace: "platform", name: "odd" },
      ),
    );
    await page.goto(`${origin}/stacks/dev-1/platform/odd`);
    await see("<img src=x onerror=");
    expect(await page.locator("main img").count()).toBe(0);
    expect(answers.filter((text) => text.includes('"payments"')).length).toBeGreaterThan(0);
    expect(answers.filter((text) => text.includes(PASSWORD) || text.includes(btoa(PASSWORD)))).toEqual([]);
    expect(faults).toEqual([]);
  });

  test("a missing object, and a server that has stopped, are said plainly", async () => {
    await page.goto(`${origin}/rollouts/none`);
    await see("There is no such object");
    await page.goto(origin);
    await see("payments");
    ui.kill();
    await see("What is shown below may no longer be true");
    await photograph(page, "fleet-offline");
  });

  /** A page of its own, on clusters in memory. */
  async function inMemory(fleet, options) {
    const { address: own, server } = await serveUi(fleet.api, 0);
    const { page: opened } = await openPage(browser, own, options);
    onTestFinished(() =>
      opened
        .context()
        .close()
        .then(() => server.close().closeAllConnections()),
    );
    return opened;
  }

  test("200 applications on 100 clusters can be shown and searched, and a change arrives with no new list", async () => {
    const names = Array.from({ length: 100 }, (_, index) => `store-${String(index).padStart(3, "0")}`);
    const fleet = watchedFleet(names, systemClock);
    for (const [index, { store }] of fleet.clusters.entries())
      for (let number = 0; number < 200; number++)
        store.seed(reportedStack(`app-${number}`, "RolledOut", index < 20 ? "b7e1c02d9a" : "41f09c3e55"));
    const large = await inMemory(fleet);
    await see("20000 ready", large);
    const { lists } = fleet.calls;
    fleet.clusters[75].store.seed(reportedStack("app-37", "RolloutFailed"));
    await see("19999 ready", large);
    expect(await large.locator("a.cell").first().getAttribute("aria-label")).toMatch(
      /^app-37 in store-075: RolloutFailed/,
    );
    expect(fleet.calls.lists).toBe(lists);
    await photograph(large, "fleet-large");
    await large.locator("input[type=search]").fill("app-112 store-019");
    await eventually("one cell", async () => (await large.locator("a.cell").count()) === 1);
  });

  test("on a phone, a long name leaves room for the version, and closed windows and silent clusters are marked", async () => {
    const windows = () => [{ name: "freeze", kind: "Deny", from: "2020-01-01", until: "2999-01-01" }];
    const fleet = watchedFleet(["berlin", "paris"], systemClock, { windows });
    const name = "a-very-long-name-of-an-application-that-would-fill-the-screen";
    for (const { store } of fleet.clusters) store.seed(reportedStack(name, "RolledOut"));
    fleet.clusters[1].store.seed({ ...HEARTBEAT, spec: { renewTime: "2020-01-01T00:00:00Z" } });
    const phone = await inMemory(fleet, { viewport: { width: 390, height: 760 } });
    await phone.getByRole("columnheader", { name: /berlin\s*window closed/ }).waitFor();
    await phone.getByRole("columnheader", { name: /paris\s*forwarder silent/ }).waitFor();
    await photograph(phone, "phone");
    await see("1 ready", phone);
    const why = await phone.getByText("its forwarder has been silent").boundingBox();
    expect(why.x + why.width).toBeLessThan(390);
    const { x, width } = await phone.locator("a.cell b").first().boundingBox();
    expect(x + width).toBeLessThan(390);
    expect(await phone.evaluate(() => document.documentElement.scrollWidth)).toBe(390);
  });
}

describeWith(["chromium"], "the page, in Chromium against the emulator", suite);
