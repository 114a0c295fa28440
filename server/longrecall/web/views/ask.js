// Puts a question, and shows what a model would be sent with it.

import { contentView, textOf } from "../content.js";
import { counted, el, empty, field, form, heading, mainInput, number } from "../elements.js";
import { factView, kindTag } from "../facts.js";
import { failure, loading } from "../feedback.js";
import { hitView } from "../hits.js";
import { inSlices, pagedList } from "../lists.js";
import { roleName } from "../messages.js";
import { go, link } from "../place.js";
import { call, path } from "../server.js";
import { titleView } from "../titles.js";
import { budgetView } from "./budget.js";

/** What facts and passages may take at the server's default settings. */
const MEMORY_TOKENS = 2500;
const FACTS_AT_ONCE = 5;
const PASSAGES_AT_ONCE = 10;

export function askView(place) {
  const { user, q, budget, session } = place;
  const question = mainInput("q", q, { required: true, placeholder: "What did we decide about…" });
  const tokens = el("input", { name: "budget", type: "number", min: 1, placeholder: "Default" });
  tokens.value = budget ?? "";
  return [
    heading("Ask", "See what a model would be told. Nothing is stored, and no model is called."),
    form(
      "bar",
      (fields) => go({ view: "ask", ...fields, session }),
      field("Question", question),
      field("Token budget", tokens),
      el("button.primary", {}, "Recall"),
    ),
    session &&
      el(
        "p.faint",
        {},
        "With the recent turns of ",
        link({ view: "session", session }, titleView(user, session)),
        ". ",
        link({ ...place, session: null }, "Ask without them"),
      ),
    q && loading(() => answerView(place)),
  ];
}

async function answerView(place) {
  const { user, q: query, session, budget } = place;
  const { timeZone: timezone } = Intl.DateTimeFormat().resolvedOptions();
  const preview = (budget) =>
    call("POST", path`users/${user}/preview`, { query, session, timezone, budget, explain: true });
  try {
    return previewView(user, await preview(budget && Number(budget)));
  } catch (error) {
    const needed = error.problem?.tokens_needed;
    if (!needed) throw error;
    const enough = needed + MEMORY_TOKENS;
    const cause = `The newest turn and the system prompt take ${counted(needed, "token")}`;
    if (budget) {
      const raise = link({ ...place, budget: enough }, `Ask with ${number(enough)}`);
      return failure(`${cause}, which is over this budget.`, raise);
    }
    const note = el("p.faint", {}, `${cause}, so the budget was raised.`);
    return [note, await previewView(user, await preview(enough))];
  }
}

async function previewView(user, preview) {
  const { facts, recalled, messages } = preview.recall;
  const section = (id, title, ...content) =>
    el("section.stack", { id }, el("h2", {}, title), content);
  const factPages = inSlices(facts, FACTS_AT_ONCE, (fact) => factView(user, fact, kindTag(fact)));
  const bestFirst = recalled.toSorted((a, b) => b.score - a.score);
  const hitPages = inSlices(bestFirst, PASSAGES_AT_ONCE, (hit) => hitView(user, hit));
  const found = [
    facts.length > 0 && section("facts", "Facts", await pagedList("Facts", factPages)),
    recalled.length > 0 &&
      section("passages", "Passages, the best first", await pagedList("Passages", hitPages)),
  ].filter(Boolean);
  const prompt = messages.map((message, at) => promptMessageView(message, preview.tokens[at]));
  const nothing = empty("Nothing that is remembered bears on this, or fits the budget.");
  return [
    budgetView(preview),
    el(
      "div.columns",
      {},
      el("div.stack", {}, found.length ? found : nothing),
      prompt.length > 0 && section("prompt", "The prompt", prompt),
    ),
  ];
}

/** Plain text is shown letter for letter, since that is what the model gets. */
function promptMessageView(message, tokens) {
  const isPlain = typeof message.content === "string" && !message.tool_calls;
  return el(
    "div.card",
    {},
    el("div.byline", {}, el("b", {}, roleName(message.role)), counted(tokens, "token")),
    isPlain && message.content ? el("pre.verbatim", {}, textOf(message)) : contentView(message),
  );
}
