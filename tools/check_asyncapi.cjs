// @ts-check
// Exits 1 if @asyncapi/parser finds an error or a warning in one of the files that the arguments name.
const { readFileSync } = require("node:fs");
const { basename } = require("node:path");
const { Parser, DiagnosticSeverity } = require("@asyncapi/parser");

/**
 * @param {string} file
 * @returns {Promise<boolean>} whether it is valid
 */
async function check(file) {
  const { document, diagnostics } = await new Parser().parse(readFileSync(file, "utf8"));
  const faults = diagnostics.filter((d) => d.severity <= DiagnosticSeverity.Warning);
  for (const fault of faults) {
    console.error(`${basename(file)}: ${fault.path.join("/")}: ${fault.message}`);
  }
  if (!document || faults.length > 0) {
    return false;
  }
  console.log(`${basename(file)} is valid, with ${document.operations().length} operations`);
  return true;
}

Promise.all(process.argv.slice(2).map(check)).then((valid) => {
  process.exitCode = valid.every(Boolean) ? 0 : 1;
});
