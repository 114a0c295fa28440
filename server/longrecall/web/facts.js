// A fact or a standing instruction: how it looks, and how it is pinned, changed and dismissed.

import { editDialog, eraseDialog } from "./dialogs.js";
import { button, day, el, field, tag } from "./elements.js";
import { handling, notify } from "./feedback.js";
import { link, redraw } from "./place.js";
import { call, ifWritable, path } from "./server.js";
import { directed } from "./text.js";

const ORIGINS = { said: "Said", added: "Added", extracted: "Noted by a model" };

export const factsPath = (user) => path`users/${user}/facts`;
const factPath = (user, id) => path`users/${user}/facts/${id}`;

export const kindTag = ({ kind }) => kind === "instruction" && tag("Instruction");

export function factView(user, fact, ...tags) {
  const pinned = el("span.tag.pinned", { hidden: !fact.pinned }, "Pinned");
  async function togglePin() {
    Object.assign(fact, await call("PATCH", factPath(user, fact.id), { pinned: !fact.pinned }));
    pinned.hidden = !fact.pinned;
    pin.textContent = fact.pinned ? "Unpin" : "Pin";
  }
  const pin = button("quiet", fact.pinned ? "Unpin" : "Pin", handling(togglePin));
  const actions = el(
    "div.actions",
    {},
    pin,
    button("quiet", "Change", () => change(user, fact)),
    button("quiet.danger", "Dismiss", () => dismiss(user, fact)),
  );
  return el(
    "li.fact",
    {},
    directed("p.text", fact.text),
    el("div.foot", {}, el("div.byline", {}, originView(fact), tags, pinned), ifWritable(actions)),
  );
}

/** Says where a fact comes from, and leads to each of its messages. */
export function originView({ origin, sources, timestamp }) {
  const to = (message, ...text) => link({ view: "session", message }, text);
  if (!sources.length) return el("span", {}, `${ORIGINS[origin]} `, day(timestamp));
  const verb = origin === "added" ? "Reworded from what was said" : ORIGINS[origin];
  const earlier = sources.slice(0, -1).map((id, at) => {
    const anchor = to(id, String(at + 1));
    return Object.assign(anchor, { className: "numeral", ariaLabel: `Earlier message ${at + 1}` });
  });
  return [
    to(sources.at(-1), `${verb} `, day(timestamp)),
    earlier.length > 0 && el("span", {}, "and before:", earlier),
  ];
}

export function kindSelect(chosen) {
  const option = (value, text) => el("option", { value, selected: value === chosen }, text);
  return el(
    "select",
    { name: "kind" },
    option("fact", "Fact"),
    option("instruction", "Instruction"),
  );
}

function change(user, fact) {
  const input = el("textarea", { name: "text", value: fact.text, dir: "auto", required: true });
  const content = [
    field("Text", input),
    field("Kind", kindSelect(fact.kind)),
    fact.sources.length > 0 && el("p.faint", {}, "The message that it comes from stays as it is."),
  ];
  editDialog(`Change this ${fact.kind}`, content, async (fields) => {
    // Sending the text would make the user's own words count as reworded.
    const changed = Object.entries(fields).filter(([name, value]) => value !== fact[name]);
    if (!changed.length) return;
    await call("PATCH", factPath(user, fact.id), Object.fromEntries(changed));
    notify(`The ${fields.kind} is changed.`);
    redraw();
  });
}

function dismiss(user, fact) {
  const content = [
    el("blockquote", {}, directed("p.text", fact.text)),
    el(
      "p",
      {},
      "It leaves this list and every prompt's facts for good.",
      fact.sources.length > 0 && [
        " Its message stays, and can still be recalled. To remove the words too, ",
        link({ view: "forget" }, "forget the subject"),
        ".",
      ],
    ),
  ];
  eraseDialog(`Dismiss this ${fact.kind}?`, content, "Dismiss", async () => {
    await call("DELETE", factPath(user, fact.id));
    notify(`The ${fact.kind} is dismissed.`);
    redraw();
  });
}
