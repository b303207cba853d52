// @ts-check
// Prints the codes of the errors that the Khronos validator finds in each file, as JSON.

const fs = require("node:fs/promises");
const path = require("node:path");
const validator = require("gltf-validator");

/**
 * @param {string} file
 * @returns {Promise<string[]>}
 */
async function errorCodes(file) {
  /** @type {(uri: string) => Promise<Uint8Array>} */
  const read = async (uri) => new Uint8Array(await fs.readFile(path.resolve(path.dirname(file), uri)));
  /** @type {{ issues: { messages: { code: string, severity: number }[] } }} */
  const report = await validator.validateBytes(await read(path.basename(file)), {
    maxIssues: 0,
    externalResourceFunction: (/** @type {string} */ uri) => read(decodeURIComponent(uri)),
  });
  return report.issues.messages.filter((issue) => issue.severity === 0).map((issue) => issue.code);
}

/** @returns {Promise<void>} */
async function main() {
  /** @type {string[][]} */
  const all = [];
  for (const file of process.argv.slice(2)) all.push(await errorCodes(file));
  console.log(JSON.stringify(all));
}

main();
