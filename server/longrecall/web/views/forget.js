// Forgets a subject: shows what bears on it, and erases only what is then chosen.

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

const isTitle = ({ role, name }) => role === "system" && name === "title";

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
  const forget = (body) => call("POST", path`users/${user}/forget`, body);
  const { matches, facts } = await forget({ query });
  if (!matches.length && !facts.length) return empty("Nothing that is stored bears on that.");
  const [titles, messages] = [matches.filter(isTitle), matches.filter((hit) => !isTitle(hit))];

  const spared = new Set(remembered().spared);
  const chosen = (all) => [...new Set(all.map(({ id }) => id))].filter((id) => !spared.has(id));
  const amount = () =>
    AND.format(
      Object.entries({ message: messages, fact: facts, title: titles })
        .filter(([, all]) => chosen(all).length)
        .map(([noun, all]) => counted(chosen(all).length, noun)),
    );
  const proceed = button("destroy", "", () =>
    confirm(amount(), chosen([...matches, ...facts]), forget),
  );
  function update() {
    proceed.disabled = !amount();
    proceed.textContent = amount() ? `Erase ${amount()}…` : "Nothing is chosen";
  }
  function choice({ id, text }, ...content) {
    function onchange() {
      spared[box.checked ? "delete" : "add"](id);
      remember({ spared: [...spared] });
      update();
    }
    const box = el("input.lead", { type: "checkbox", checked: !spared.has(id), onchange });
    box.ariaLabel = `Erase: ${text.slice(0, 80)}`;
    return el("li.card.choice", {}, el("label", {}, box), el("div.stack", {}, content));
  }
  const section = (title, items, note) =>
    items.length > 0 &&
    el("section.stack", {}, el("h2", {}, title), el("p.faint", {}, note), list(title, items));
  update();
  return [
    section(
      "Messages",
      messages.map((hit) => choice(hit, matchView(user, hit))),
      "Untick what should stay. Each ticked message is erased whole.",
    ),
    section(
      "Facts",
      facts.map((fact) =>
        choice(
          fact,
          directed("p.text", fact.text),
          el("div.byline", {}, originView(fact), kindTag(fact)),
        ),
      ),
      "A fact also goes, ticked or not, when the last of its messages does.",
    ),
    section(
      "Titles",
      titles.map((hit) => choice(hit, el("p", {}, sourceLink(user, { session: hit.session })))),
      "The session loses its title, and keeps its other messages.",
    ),
    el("div.decision", {}, proceed),
  ];
}

function matchView(user, hit) {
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

function confirm(amount, ids, forget) {
  const content = el("p", {}, "What is ticked leaves every prompt, search and export for good.");
  eraseDialog(`Erase ${amount}?`, content, "Erase for good", async () => {
    await forget({ ids });
    notify(`Erased ${amount}.`);
    replace({ view: "forget" });
  });
}
