// Shows a JSON Schema as a list of fields.

import { el, fill, number, tag } from "../elements.js";
import { prose } from "../text.js";

const LIMITS = {
  minimum: "at least #",
  exclusiveMinimum: "over #",
  maximum: "at most #",
  maxLength: "at most # characters",
  maxItems: "at most # items",
};

/** The document's named schemas. */
export const schemas = {};

const nameOf = ({ $ref }) => $ref.split("/").at(-1);
const resolved = (schema) => (schema.$ref ? schemas[nameOf(schema)] : schema);
const choicesOf = (schema) => schema.anyOf ?? schema.oneOf ?? [schema];

export const description = ({ description }) =>
  description && el("div.text", {}, prose(description));

export function schemaView(schema) {
  const { properties, required = [] } = resolved(schema);
  if (!properties) return el("p.faint", {}, typeOf(schema));
  const fields = Object.entries(properties);
  return fieldsView(fields.map(([name, inner]) => [name, inner, required.includes(name)]));
}

/** Each field is its name, its schema, and whether it is required. */
export function fieldsView(fields) {
  const rows = fields.map(([name, schema, required]) =>
    el(
      "div",
      {},
      el("dt", {}, el("code", {}, name), " ", required && tag("required")),
      el(
        "dd",
        {},
        el("small", {}, [typeOf(schema), ...notesOf(schema)].join(" · ")),
        description(schema),
        objectsIn(schema).map(nestedView),
      ),
    ),
  );
  return el("dl.fields", {}, rows);
}

function typeOf(schema) {
  if (schema.$ref) return resolved(schema).properties ? nameOf(schema) : typeOf(resolved(schema));
  if (schema.anyOf ?? schema.oneOf) return choicesOf(schema).map(typeOf).join(" or ");
  if (schema.enum) return schema.enum.map((value) => JSON.stringify(value)).join(" or ");
  if ("const" in schema) return JSON.stringify(schema.const);
  if (schema.items) return `list of ${typeOf(schema.items)}`;
  return schema.format ?? schema.type ?? "any JSON";
}

function notesOf(schema) {
  const limits = choicesOf(schema).flatMap((choice) =>
    Object.entries(LIMITS)
      .filter(([limit]) => limit in choice)
      .map(([limit, words]) => words.replace("#", number(choice[limit]))),
  );
  const hasDefault = (schema.default ?? null) !== null;
  return hasDefault ? [...limits, `default ${JSON.stringify(schema.default)}`] : limits;
}

function objectsIn(schema) {
  return choicesOf(schema).flatMap((choice) => {
    if (choice.items) return objectsIn(choice.items);
    return resolved(choice).properties ? [choice] : [];
  });
}

/** It is drawn when it is opened, since a schema may contain itself. */
function nestedView(schema) {
  const content = el("div", {});
  const ontoggle = () => content.hasChildNodes() || fill(content, schemaView(schema));
  const name = schema.$ref ? nameOf(schema) : "this object";
  return el("details", { ontoggle }, el("summary", {}, `Fields of ${name}`), content);
}
