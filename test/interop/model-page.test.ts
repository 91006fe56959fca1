import { execSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import { expect, test } from "vitest";
import { cleanUp, tempDir } from "../support/cleanup.js";
import { spawnChat } from "../support/program.js";

test("a real browser draws the three modes side by side, from the one file", async () => {
  const cwd = tempDir();
  const name = "<img src=x onerror=alert(1)>.txt";
  writeFileSync(join(cwd, name), "CC_MODE 1\nBUFFER_SIZE 1\nTOPOLOGY_FILE topology\nFLOW_FILE flows");
  writeFileSync(join(cwd, "topology"), "4 1 3\n3\n0 3 100Gbps 1us 0\n1 3 100Gbps 1us 0\n2 3 100Gbps 1us 0");
  writeFileSync(join(cwd, "flows"), "2\n0 2 3 100 2000000 0\n1 2 3 100 2000000 0");
  const args = ["fabric", "simulate", name, "--mode", "all", "--html", "page.html"];
  expect(await spawnChat(args, { cwd, input: "" }).exited).toMatchObject({ status: 0 });

  const executablePath = execSync("command -v chromium || command -v chromium-browser", {
    encoding: "utf8",
  }).trim();
  const browser = await chromium.launch({ executablePath, args: ["--disable-quic"] });
  cleanUp(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 1500, height: 900 }, offline: true });
  const [errors, requests] = [[], []];
  page
    .on("pageerror", (error) => errors.push(error.message))
    .on("request", (request) => requests.push(request.url()));
  const url = pathToFileURL(join(cwd, "page.html")).href;
  await page.goto(url);

  expect(await page.locator("h1").textContent()).toBe(name);
  const headings = await page
    .locator("h2")
    .evaluateAll((all) => all.map((each) => [each.textContent, each.offsetTop - all[0].offsetTop]));
  expect(headings).toEqual([
    ["PFC alone", 0],
    ["DCQCN", 0],
    ["HPCC", 0],
  ]);
  const hasLine = (canvases) =>
    canvases.map((canvas) => {
      const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
      // Axes and grids are grey, and each chart's first line is blue.
      return data.some((red, at) => at % 4 === 0 && data[at + 2] > red + 100);
    });
  await expect.poll(() => page.locator("canvas").evaluateAll(hasLine)).toEqual(Array(12).fill(true));
  await page
    .locator(".u-over")
    .first()
    .hover({ position: { x: 60, y: 50 } });
  await expect.poll(() => page.locator(".u-value").nth(1).textContent()).toMatch(/^\d/);
  expect([errors, requests]).toEqual([[], [url]]);
});
