// The reference of the HTTP API, drawn from the server's own OpenAPI document.

import { el, field, fill, heading, tag } from "../elements.js";
import { loading } from "../feedback.js";
import { key } from "../server.js";
import { prose } from "../text.js";
import { description, fieldsView, schemas, schemaView } from "./schemas.js";
import { trialView } from "./trial.js";

const NEEDS = {
  read: "any key",
  write: "a key that may write",
  llm: "a key that may use the model",
  admin: "the admin key",
};

async function referenceView() {
  const { info, paths, components } = await (await fetch("openapi.json")).json();
  Object.assign(schemas, components.schemas);
  const calls = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, call]) => ({
      ...call,
      path,
      method: method.toUpperCase(),
    })),
  );
  const oninput = ({ target }) => key.set(target.value.trim());
  const input = el("input", {
    type: "password",
    value: key.get() ?? "",
    autocomplete: "off",
    oninput,
  });
  return [
    heading(["HTTP API ", el("small", {}, info.version)], prose(info.description)),
    field("Key, for trying a call", input),
    [...Map.groupBy(calls, (call) => call.tags?.[0] ?? "Other")].map(([title, group]) =>
      el("section.stack", {}, el("h2", {}, title), el("div.calls", {}, group.map(callView))),
    ),
  ];
}

function callView(call) {
  const { method, path, summary, operationId: id } = call;
  const content = el("div.stack", {});
  function ontoggle() {
    if (!element.open) return;
    history.replaceState(null, "", `#${id}`);
    if (!content.hasChildNodes()) fill(content, detailsView(call));
  }
  const element = el(
    "details.call",
    { id, ontoggle, open: location.hash === `#${id}` },
    el(
      "summary",
      {},
      el(`b.${method}`, {}, method),
      " ",
      el("code", {}, path),
      el("small", {}, summary),
    ),
    content,
  );
  return element;
}

function detailsView(call) {
  const { parameters = [], requestBody, responses, security } = call;
  const body = requestBody?.content["application/json"];
  const fields = parameters.map(({ name, required, schema }) => [name, schema, required]);
  return [
    description(call),
    security.length > 0 && el("p", {}, tag(`Needs ${NEEDS[call["x-needs"] ?? "admin"]}`)),
    fields.length > 0 && [el("h3", {}, "Parameters"), fieldsView(fields)],
    body?.schema && [el("h3", {}, "Body"), schemaView(body.schema)],
    el("h3", {}, "Answers"),
    Object.entries(responses).map(([status, { description, content = {} }]) =>
      el(
        "details",
        { open: status.startsWith("2") },
        el(
          "summary",
          {},
          `${status} ${description} `,
          el("small", {}, Object.keys(content).join(", ")),
        ),
        Object.values(content).map(({ schema }) => schema && schemaView(schema)),
      ),
    ),
    el("h3", {}, "Try it"),
    trialView(call, body),
  ];
}

const main = fill(document.querySelector("main"), loading(referenceView));
main.addEventListener("loaded", () => main.querySelector(".call[open]")?.scrollIntoView());
