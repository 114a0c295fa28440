// How the page says that something is under way, has worked or has failed.

import { button, byId, el, fill } from "./elements.js";

const SUCCESS_MILLISECONDS = 8000;
let timer;

export function notify(text, style = "done") {
  clearTimeout(timer);
  fill(byId("notice"), el(`div.${style}`, {}, el("p", {}, text), button("quiet", "Close", hush)));
  if (style === "done") timer = setTimeout(hush, SUCCESS_MILLISECONDS);
}

export const hush = () => fill(byId("notice"));

/** An event handler whose failure is shown. */
export function handling(action) {
  return async (event) => {
    hush();
    try {
      await action(event);
    } catch (error) {
      notify(error.message, "failed");
    }
  };
}

export const failure = (text, ...controls) =>
  el("div.failure", { role: "alert" }, el("p", {}, text), controls);

/**
 * A part of a view that `load` fills. Every question gets a new one, so an answer that comes late
 * goes into an element that has left the screen.
 */
export function loading(load) {
  const region = el("div.stack", {});
  async function run() {
    region.ariaBusy = "true";
    fill(region, el("p.empty.waiting", {}, "Loading…"));
    try {
      fill(region, await load());
    } catch (error) {
      fill(region, failure(error.message, button("plain", "Try again", run)));
    }
    region.ariaBusy = null;
    region.dispatchEvent(new Event("loaded", { bubbles: true }));
  }
  run();
  return region;
}
