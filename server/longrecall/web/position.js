// Keeps the scroll position and the focus through a reload, Back, and a redraw after a change.

import { focusItem } from "./lists.js";
import { amend, here, remember, remembered } from "./place.js";

// Safari throws if the history is changed much more often than this.
const SAVE_MILLISECONDS = 200;

const main = document.querySelector("main");
const items = () => [...main.querySelectorAll(".items > li")];
let restored = false;
let passing = false;
let timer = null;

/** Is called when a view has been drawn. Its parts may still be loading. */
export function arrive() {
  restored = false;
  // On a touch screen, a focused field would cover half of the view with a keyboard.
  const input = matchMedia("(pointer: coarse)").matches ? null : main.querySelector("input.main");
  (input ?? main.querySelector("h1"))?.focus({ preventScroll: true });
  input?.select();
  scrollTo(0, 0);
  restore();
}

function restore() {
  if (restored || main.querySelector("[aria-busy]")) return;
  restored = true;
  const { scroll, item, offset } = remembered();
  const message = items().find((each) => each.dataset.message === (here().message ?? null));
  if (message) {
    focusItem(message, { preventScroll: true });
    if (offset === undefined) message.scrollIntoView();
    else scrollBy(0, message.getBoundingClientRect().top - offset);
    return;
  }
  if (document.activeElement === document.body) main.querySelector("h1")?.focus();
  if (scroll) scrollTo(0, scroll);
  if (item >= 0) focusItem(items()[item] ?? items().at(-1), { preventScroll: true });
}

function save() {
  if (timer === null) return;
  clearTimeout(timer);
  timer = null;
  if (!restored || document.querySelector("dialog")) return;
  const all = items();
  const focused = all.find((each) => each.contains(document.activeElement));
  remember({ scroll: scrollY, item: all.indexOf(focused) });
  const anchor = focused && isInSight(focused) ? focused : all.find(isInSight);
  if (anchor?.dataset.message && (focused || scrollY || here().message)) {
    amend({ message: anchor.dataset.message });
    remember({ offset: anchor.getBoundingClientRect().top });
  }
}

function isInSight(item) {
  const { top, bottom } = item.getBoundingClientRect();
  return (
    bottom > document.querySelector("header").getBoundingClientRect().bottom && top < innerHeight
  );
}

function saveSoon() {
  clearTimeout(timer);
  timer = setTimeout(save, SAVE_MILLISECONDS);
}

/** Tabbing from a list to the header scrolls the page, which must not cost the reader's place. */
function onFocus({ target }) {
  if (target.closest(".items > li")) return saveSoon();
  // The browser has scrolled already, so the place is the one that was saved at the key's press.
  clearTimeout(timer);
  timer = null;
  passing = true;
  requestAnimationFrame(() => (passing = false));
}

history.scrollRestoration = "manual";
main.addEventListener("loaded", restore);
addEventListener("scroll", () => passing || saveSoon());
addEventListener("focusin", onFocus);
addEventListener("keydown", ({ key }) => key === "Tab" && save(), { capture: true });
addEventListener("click", save, { capture: true });
