// Checks a JSON list of Kubernetes objects, on standard input, against the API's schemas.
const { readFileSync } = require("node:fs");

for (const object of JSON.parse(readFileSync(0, "utf8"))) {
  const Model = require(`kubernetes-models/${object.apiVersion}`)[object.kind];
  new Model(object).validate();
}
