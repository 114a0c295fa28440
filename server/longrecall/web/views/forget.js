// Forgets a subject: shows what bears on it, and erases only what stays ticked.

import { contentView } from "../content.js";
import { eraseDialog } from "../dialogs.js";
import { button, counted, el, empty, fill, form, heading, mainInput } from "../elements.js";
import { kindTag, originView } from "../facts.js";
import { loading, notify } from "../feedback.js";
import { sourceLink } from "../hits.js";
import { list } from "../lists.js";
import { byline, messagePath } from "../messages.js";
import { go, remember, remembered, replace } from "../place.js";
import { account, call, get, path } from "../server.js";
import { directed, folded } from "../text.js";

const AND = new Intl.ListFormat("en-GB");
const KINDS = {
  message: {
    title: "Messages",
    note: "Untick what should stay. Each ticked message is erased whole.",
    view: messageView,
  },
  fact: {
    title: "Facts",
    note: "A fact also goes, ticked or not, when the last of its messages does.",
    view: (user, fact) => [
      directed("p.text", fact.text),
      el("div.byline", {}, originView(fact), kindTag(fact)),
    ],
  },
  title: {
    title: "Titles",
    note: "The session loses its title, and keeps its other messages.",
    view: (user, { session }) => el("p", {}, sourceLink(user, { session })),
  },
};

const forget = (user, body) => call("POST", path`users/${user}/forget`, body);
const kindOf = ({ role, name }) => (role === "system" && name === "title" ? "title" : "message");

// The subject is not put in the URL, where the browser's history would keep it.
export function forgetView({ user }) {
  const title = heading("Forget a subject", "You see what would go before anything is erased.");
  if (account.read_only) return [title, empty("This key is read-only, so it cannot erase.")];
  const { subject } = remembered();
  const input = mainInput("subject", subject, { required: true, ariaLabel: "Subject" });
  input.placeholder = "A person, an illness, an old address";
  const find = (fields) => (subject ? replace : go)({ view: "forget" }, fields);
  return [
    title,
    form("bar", find, input, el("button.primary", {}, "Review")),
    subject && loading(() => reviewView(user, subject)),
  ];
}

async function reviewView(user, query) {
  const { matches, facts } = await forget(user, { query });
  if (!matches.length && !facts.length) return empty("Nothing that is stored bears on that.");
  const found = { ...Object.groupBy(matches, kindOf), fact: facts };
  const kinds = Object.keys(KINDS).filter((kind) => found[kind]?.length);
  const sections = kinds.map((kind) => sectionView(user, kind, found[kind]));
  const boxes = sections.flatMap((section) => [...section.querySelectorAll("input")]);
  const ticked = () => boxes.filter((box) => box.checked);

  const proceed = button("destroy", "", () => confirm(user, ticked()));
  const toggle = button("quiet", "", () => {
    const checked = !ticked().length;
    for (const box of boxes) box.checked = checked;
    update();
  });
  function update() {
    const any = ticked().length > 0;
    proceed.disabled = !any;
    proceed.textContent = any ? `Erase ${amountOf(ticked())}…` : "Nothing is ticked";
    toggle.textContent = any ? "Untick all" : "Tick all";
    const spared = boxes.filter((box) => !box.checked).map((box) => box.value);
    if (toggle.isConnected) remember({ spared });
  }
  // A fact may be listed only because its message would take it along, so it stays if that does.
  function onchange({ target }) {
    const boxOf = new Map(boxes.map((box) => [box.value, box]));
    for (const { id, sources } of facts.filter(({ sources }) => sources.includes(target.value))) {
      boxOf.get(id).checked = sources.every((source) => boxOf.get(source)?.checked ?? true);
    }
    update();
  }
  update();
  return el("div.stack", { onchange }, sections, el("div.decision", {}, toggle, proceed));
}

function sectionView(user, kind, found) {
  const { title, note, view } = KINDS[kind];
  const spared = new Set(remembered().spared);
  const items = found.map((each) => {
    const box = el("input.lead", { type: "checkbox", name: kind, value: each.id });
    box.checked = !spared.has(each.id);
    box.ariaLabel = `Erase: ${each.text.slice(0, 80)}`;
    return el("li.card.choice", {}, el("label", {}, box), el("div.stack", {}, view(user, each)));
  });
  const head = el("hgroup", {}, el("h2", {}, title), el("p.faint", {}, note));
  return el("section.stack", {}, head, list(title, items));
}

function messageView(user, hit) {
  const whole = el("div", {});
  const read = async () => contentView(await get(messagePath(user, hit.id)));
  const ontoggle = () => whole.hasChildNodes() || fill(whole, loading(read));
  const summary = el("summary", {}, "This is an excerpt. See the whole message");
  return [
    byline(hit, sourceLink(user, hit)),
    folded(hit.text),
    hit.excerpt && el("details.part", { ontoggle }, summary, whole),
  ];
}

function amountOf(boxes) {
  const byKind = Object.entries(Object.groupBy(boxes, (box) => box.name));
  return AND.format(byKind.map(([kind, { length }]) => counted(length, kind)));
}

function confirm(user, boxes) {
  const amount = amountOf(boxes);
  const content = el("p", {}, "What is ticked leaves every prompt, search and export for good.");
  eraseDialog(`Erase ${amount}?`, content, "Erase for good", async () => {
    await forget(user, { ids: boxes.map((box) => box.value) });
    notify(`Erased ${amount}.`);
    replace({ view: "forget" });
  });
}
