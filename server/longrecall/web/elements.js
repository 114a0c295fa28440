// Builds the page's elements. Strings only ever become text nodes.

export const byId = (id) => document.getElementById(id);

/** el("p.faint", {title: "…"}, "text", child, [children]). Falsy children are left out. */
export function el(kind, properties, ...children) {
  const [tag, ...classes] = kind.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

export const button = (style, text, onclick) =>
  el(`button.${style}`, { type: "button", onclick }, text);

export const field = (label, control) => el("label.field", {}, el("span", {}, label), control);

export const tag = (text) => el("span.tag", {}, text);

export const empty = (...text) => el("p.empty", {}, text);

export function heading(title, explanation) {
  return el(
    "hgroup",
    {},
    el("h1", { tabIndex: -1 }, title),
    explanation && el("p.faint", {}, explanation),
  );
}

/** A form that hands its named fields to `submit`. */
export function form(style, submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit(Object.fromEntries(new FormData(event.target)));
  };
  return el(`form.${style}`, { onsubmit, autocomplete: "off" }, children);
}

/** The field that a view opens in. */
export function mainInput(name, value, properties) {
  return el("input.main", { name, value: value ?? "", dir: "auto", ...properties });
}

export const number = (value) => value.toLocaleString("en");
export const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

const DAY = new Intl.DateTimeFormat([], { dateStyle: "medium" });
const MINUTE = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short" });
export const day = (iso) => el("time", { dateTime: iso }, DAY.format(new Date(iso)));
export const minute = (iso) => el("time", { dateTime: iso }, MINUTE.format(new Date(iso)));

/** Ids are compared exactly, so spaces that could not be seen are shown as marks. */
export function exactId(id) {
  const mark = (spaces) => "␣".repeat(spaces.length);
  return el("bdi", {}, id.replace(/^\s+|\s+$|\s{2,}|[^\S ]|[\u200b\u200e\u200f\u2060]/g, mark));
}
