// @ts-check
// Opens a page in headless Chromium, and prints what it finds there as JSON.
//
//   node browser.cjs report|three FOLDER PAGE [SCREENSHOT]

const fs = require("node:fs");
const path = require("node:path");
const { chromium } = require("playwright-core");

/** @typedef {import("playwright-core").Page} Page */

/** @returns {string} */
function findChromium() {
  const folders = (process.env.PATH ?? "").split(path.delimiter);
  const names = ["chromium-headless-shell", "chromium"];
  const found = names.flatMap((name) => folders.map((folder) => path.join(folder, name))).find(fs.existsSync);
  if (!found) throw new Error(`neither ${names.join(" nor ")} is on the PATH`);
  return found;
}

/**
 * Sorts the totals, follows a link, points at a level, and decodes every picture.
 * @param {Page} page
 * @returns {Promise<object>}
 */
async function report(page) {
  /** @type {string[][]} */
  const orders = [];
  for (const name of ["Triangles", "Triangles", "Model"]) {
    await page.locator("#totals button", { hasText: name }).click();
    orders.push(await page.locator("#totals tbody a").allTextContents());
  }
  await page.locator("#totals tbody a").first().click();
  const unfolded = await page.locator(".model[open] > summary b").allTextContents();
  const [source, level] = [".source", ".level"].map((cell) => page.locator(`.model[open] ${cell} img`).first());
  const isSource = async () => (await level.getAttribute("src")) === (await source.getAttribute("src"));
  const flips = [await isSource(), await level.hover().then(isSource), await source.hover().then(isSource)];
  const pictures = await page.evaluate(async () => {
    for (const image of document.images) {
      image.loading = "eager";
      await image.decode();
    }
    return document.images.length;
  });
  const meshes = await page.locator(".mesh > summary b").allTextContents();
  return { orders, unfolded, flips, pictures, meshes, title: await page.title() };
}

/**
 * Sets the example's slider to each size in the page's `sizes` parameter, and reads the canvas.
 * @param {Page} page
 * @returns {Promise<object>}
 */
async function three(page) {
  await page.locator("output", { hasText: "triangles" }).waitFor();
  return page.evaluate(async () => {
    const canvas = /** @type {HTMLCanvasElement} */ (document.querySelector("canvas"));
    const slider = /** @type {HTMLInputElement} */ (document.querySelector("input"));
    const frames = [];
    for (const pixels of new URLSearchParams(location.search).getAll("sizes").map(Number)) {
      slider.valueAsNumber = Math.log2(pixels);
      // The page has asked for this frame first, so its picture is still there.
      await new Promise(requestAnimationFrame);
      const copy = /** @type {OffscreenCanvasRenderingContext2D} */ (
        new OffscreenCanvas(canvas.width, canvas.height).getContext("2d")
      );
      copy.drawImage(canvas, 0, 0);
      const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
      const covered = data.reduce((sum, value, at) => sum + (at % 4 === 3 ? value / 255 : 0), 0);
      frames.push({ status: document.querySelector("output")?.value, covered });
    }
    return { frames };
  });
}

/** @returns {Promise<void>} */
async function main() {
  const [visit, folder, start, screenshot] = process.argv.slice(2);
  const browser = await chromium.launch({ executablePath: findChromium() });
  try {
    const page = await browser.newPage({ viewport: { width: 800, height: 600 } });
    /** @type {[string[], string[]]} */
    const [requests, errors] = [[], []];
    page.on("pageerror", (error) => errors.push(error.message));
    page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
    // Every request is answered from disk, so there is no server.
    await page.route("**", (route) => {
      const name = decodeURIComponent(new URL(route.request().url()).pathname);
      const inThree = name.split("/node_modules/three/")[1];
      const file = inThree ? path.join(require.resolve("three"), "../..", inThree) : path.join(folder, name);
      requests.push(name);
      return route.fulfill(fs.existsSync(file) ? { path: file } : { status: 404 });
    });
    await page.goto(`http://localhost/${start}`);
    const found = await (visit === "report" ? report : three)(page);
    if (screenshot) await page.screenshot({ path: screenshot });
    console.log(JSON.stringify({ ...found, requests, errors }));
  } finally {
    await browser.close();
  }
}

main();
