// A form that sends one call with its example, and shows the answer.

import { eraseDialog } from "../dialogs.js";
import { el, field, fill, form } from "../elements.js";
import { loading } from "../feedback.js";
import { authorization, path, queryOf } from "../server.js";
import { code } from "../text.js";

const SHOWN_CHARACTERS = 100_000;

const exampleOf = ({ examples = {} }) => Object.values(examples)[0]?.value;

export function trialView(call, body) {
  const { method, parameters = [] } = call;
  const inputs = parameters.map((parameter) => {
    const { name, required } = parameter;
    return field(name, el("input", { name, required, value: exampleOf(parameter) ?? "" }));
  });
  const example = body && JSON.stringify(exampleOf(body) ?? {}, null, 2);
  const editor = body && el("textarea", { value: example, spellcheck: false, rows: 6 });
  const answer = el("div.answer", { role: "status" });
  const run = (fields) =>
    fill(
      answer,
      loading(() => answerView(call, fields, editor?.value)),
    );
  function submit(fields) {
    if (method !== "DELETE") return run(fields);
    const warning = el("p", {}, "This is your real memory, and it cannot be undone.");
    const target = call.path.replace(/{(\w+)}/g, (_, name) => fields[name]);
    eraseDialog("Send this DELETE?", [code(target), warning], "Send", () => run(fields));
  }
  return form(
    "stack",
    submit,
    el("div.parameters", {}, inputs),
    editor && field("Body", editor),
    el("button.primary", {}, "Send"),
    answer,
  );
}

async function answerView(call, fields, body) {
  const given = (place) =>
    Object.fromEntries(
      (call.parameters ?? [])
        .filter((parameter) => parameter.in === place && fields[parameter.name])
        .map(({ name }) => [name, fields[name]]),
    );
  const target = call.path.replace(/{(\w+)}/g, (_, name) => path`${fields[name]}`);
  const url = `.${target}${queryOf(given("query"))}`;
  const headers = { ...given("header"), Authorization: authorization() };
  const response = await fetch(url, { method: call.method, headers, body, cache: "no-store" });
  const text = await response.text();
  const isJson = /[/+]json/.test(response.headers.get("Content-Type") ?? "");
  const shown = isJson && text ? JSON.stringify(JSON.parse(text), null, 2) : text;
  return [
    el(
      "p",
      {},
      el("b", {}, `${response.status} ${response.statusText} `),
      el("small", {}, response.url),
    ),
    shown && code(shown.length > SHOWN_CHARACTERS ? `${shown.slice(0, SHOWN_CHARACTERS)}…` : shown),
  ];
}
