// Builds the page's elements. Strings only ever become text nodes.

export const byId = (id) => document.getElementById(id);

/** el("p.faint", {title: "…"}, "text", child) */
export function el(kind, properties, ...children) {
  const [tag, ...classes] = kind.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  element.append(...children.filter(Boolean));
  return element;
}

export const number = (value) => value.toLocaleString("en");
export const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export function time(iso, timeStyle) {
  const text = new Date(iso).toLocaleString([], { dateStyle: "medium", timeStyle });
  return el("time", { dateTime: iso }, text);
}

export function textOf({ content, tool_calls }) {
  const parts = Array.isArray(content) ? content : [{ type: "text", text: content }];
  const said = parts.map((part) => (part.type === "text" ? part.text : `[${part.type}]`));
  const calls = (tool_calls ?? []).map((c) => `${c.function?.name}(${c.function?.arguments})`);
  return [...said, ...calls].filter(Boolean).join("\n");
}

export function notify(lines, failed = false) {
  const notice = byId("notice");
  notice.className = failed ? "failed" : "";
  const close = el("button.quiet", { onclick: () => notify([]) }, "Close");
  const text = el("div", {}, ...lines.map((line) => el("p", {}, line)));
  notice.replaceChildren(...(lines.length ? [text, close] : []));
}

/** An event handler whose failure is shown. */
export function handling(action) {
  return async (event) => {
    event?.preventDefault();
    notify([]);
    try {
      await action(event);
    } catch (error) {
      notify([error.message], true);
    }
  };
}

/** Fills a list a page at a time. `load` takes a cursor, and gives the items and the next one. */
export async function fill(list, load, after) {
  const turn = (list.turn = {});
  const [items, next] = await load(after);
  if (list.turn !== turn) return;
  if (after) list.lastChild.remove();
  else list.replaceChildren();
  list.append(...items);
  if (after) items[0]?.querySelector("button")?.focus();
  if (next) {
    const onclick = handling(() => fill(list, load, next));
    list.append(el("li", {}, el("button.quiet", { onclick }, "Show more")));
  }
}
