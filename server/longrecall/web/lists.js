// Lists of any length. Tab passes through one item of a list, and the arrow keys choose which.

import { button, el, fill, mainInput } from "./elements.js";
import { handling, loading } from "./feedback.js";
import { amend, here, remember, remembered } from "./place.js";

const CONTROLS = "a, button, input, summary";
const FILTER_MILLISECONDS = 150;
const STEPS = {
  ArrowDown: (item) => item.nextElementSibling,
  ArrowUp: (item) => item.previousElementSibling,
  Home: (item) => item.parentElement.firstElementChild,
  End: (item) => item.parentElement.lastElementChild,
};

export function list(label, items) {
  const element = el("ol.items", { ariaLabel: label, onkeydown: step });
  element.ariaDescription = "The up and down arrow keys move between the items.";
  element.addEventListener("focusin", ({ target }) => makeCurrent(target.closest(".items > li")));
  addItems(element, "append", items);
  return element;
}

export function focusItem(item, options) {
  if (item) leadOf(item).focus(options);
}

/** An item's link or checkbox stands for it if it has the class "lead". */
const leadOf = (item) => item.querySelector(".lead") ?? item;

function addItems(element, where, items) {
  for (const item of items) setTabStops(item, -1);
  element[where](...items);
  if (!element.querySelector(".current")) makeCurrent(element.firstElementChild);
}

function makeCurrent(item) {
  if (!item) return;
  const previous = item.parentElement.querySelector(".current");
  previous?.classList.remove("current");
  if (previous) setTabStops(previous, -1);
  item.classList.add("current");
  setTabStops(item, 0);
}

function setTabStops(item, tabIndex) {
  for (const stop of [leadOf(item), ...item.querySelectorAll(CONTROLS)]) stop.tabIndex = tabIndex;
}

function step(event) {
  if (!Object.hasOwn(STEPS, event.key) || event.altKey || event.ctrlKey || event.metaKey) return;
  const item = STEPS[event.key](event.target.closest(".items > li"));
  if (!item) return;
  event.preventDefault();
  focusItem(item);
}

/**
 * A button that adds to one end of a list, and puts the focus on the nearest new item.
 * `load` takes a cursor, and gives the items and the next cursor.
 */
export function moreButton(text, element, where, cursor, load) {
  async function showMore() {
    if (more.ariaBusy) return;
    more.ariaBusy = "true";
    const [items, next] = await load(cursor).finally(() => (more.ariaBusy = null));
    addItems(element, where, items);
    focusItem(items.at(where === "append" ? 0 : -1));
    cursor = next;
    if (!cursor) more.remove();
  }
  const more = button("plain.more", text, handling(showMore));
  return cursor && more;
}

/** A list with "Show more". After a reload or Back it is as long as it was. Null if empty. */
export async function pagedList(label, load) {
  let [items, cursor] = await load();
  let pages = 1;
  for (const wanted = remembered().pages?.[label]; cursor && pages < wanted; pages++) {
    const [further, next] = await load(cursor);
    [items, cursor] = [items.concat(further), next];
  }
  const element = list(label, items);
  const more = moreButton("Show more", element, "append", cursor, async (after) => {
    const page = await load(after);
    if (element.isConnected) remember({ pages: { ...remembered().pages, [label]: ++pages } });
    return page;
  });
  return items.length ? [element, more] : null;
}

/** A `load` for `pagedList`, of values that are all at hand. */
export function inSlices(values, size, view) {
  return (from = 0) => {
    const to = from + size;
    return [values.slice(from, to).map(view), to < values.length && to];
  };
}

/** Returns a field, and what `load` makes of its text, which is renewed as one types. */
export function filtered(label, load) {
  const results = el(
    "div",
    {},
    loading(() => load(here().filter ?? "")),
  );
  let timer;
  function refilter() {
    if (!input.isConnected) return;
    amend({ filter: input.value });
    remember({ pages: {} });
    fill(
      results,
      loading(() => load(input.value)),
    );
  }
  const input = mainInput("filter", here().filter, {
    type: "search",
    ariaLabel: label,
    placeholder: label,
    autocapitalize: "none",
    autocomplete: "off",
    oninput() {
      clearTimeout(timer);
      timer = setTimeout(refilter, FILTER_MILLISECONDS);
    },
  });
  return [input, results];
}
