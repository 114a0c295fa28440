// What is known of the user: their standing instructions and facts.

import { el, empty, field, form, heading, mainInput, number } from "../elements.js";
import { factsPath, factView, kindSelect } from "../facts.js";
import { handling, notify } from "../feedback.js";
import { filtered, inSlices, pagedList } from "../lists.js";
import { replace } from "../place.js";
import { call, get, ifWritable } from "../server.js";

const FACTS_AT_ONCE = 30;
const SECTIONS = { instruction: "Standing instructions", fact: "Facts" };

export function knownView({ user }) {
  let all;
  const [input, results] = filtered("Filter by a word", async (filter) => {
    all ??= await allFacts(user);
    const facts = all.filter(({ text }) => text.toLowerCase().includes(filter.toLowerCase()));
    if (!all.length) return empty("Nothing yet. What the user says of themselves appears here.");
    if (!facts.length) return empty("No fact or instruction holds that.");
    return Promise.all(Object.keys(SECTIONS).map((kind) => sectionView(user, kind, facts)));
  });
  return [
    heading(
      "What is known",
      "A prompt gets the instructions, what is pinned, and the facts that bear on the request.",
    ),
    ifWritable(addForm(user)),
    input,
    results,
  ];
}

/** Returns the pinned ones first, and then the newest. */
async function allFacts(user) {
  const facts = [];
  let after;
  do {
    const page = await get(factsPath(user), { limit: 1000, after });
    facts.push(...page.facts);
    after = page.next;
  } while (after);
  return facts.reverse().sort((a, b) => b.pinned - a.pinned);
}

async function sectionView(user, kind, all) {
  const facts = all.filter((fact) => fact.kind === kind);
  const items = await pagedList(
    SECTIONS[kind],
    inSlices(facts, FACTS_AT_ONCE, (fact) => factView(user, fact)),
  );
  const title = el("h2", {}, SECTIONS[kind], " ", el("small", {}, number(facts.length)));
  return items && el("section.stack", { id: `${kind}s` }, title, items);
}

function addForm(user) {
  const input = mainInput("text", "", { required: true, placeholder: "I use a wheelchair." });
  async function add(fields) {
    await call("POST", factsPath(user), fields);
    notify(`The ${fields.kind} is added.`);
    if (input.isConnected) replace({ view: "known" });
  }
  return form(
    "bar.card",
    handling(add),
    field("Something to remember", input),
    field("Kind", kindSelect("fact")),
    el("button.primary", {}, "Add"),
  );
}
