// Finds messages by their meaning and their words.

import { el, empty, form, heading, mainInput } from "../elements.js";
import { loading } from "../feedback.js";
import { hitView } from "../hits.js";
import { pagedList } from "../lists.js";
import { go } from "../place.js";
import { call, path } from "../server.js";

const HITS_AT_ONCE = 10;
const MAX_HITS = 200;

export function searchView({ user, q }) {
  const input = mainInput("q", q, { type: "search", required: true, ariaLabel: "Words to find" });
  input.placeholder = "A word, a question, or “last Tuesday”";
  return [
    heading("Search", "Finds messages by meaning, words and date. The best come first."),
    form("bar", ({ q }) => go({ view: "search", q }), input, el("button.primary", {}, "Search")),
    q && loading(async () => (await hitsView(user, q)) ?? empty("No message was found.")),
  ];
}

async function hitsView(user, query) {
  const { timeZone: timezone } = Intl.DateTimeFormat().resolvedOptions();
  const shown = new Set();
  // A search has no cursor, so each page is what a longer search adds.
  return pagedList("Messages found", async (count = HITS_AT_ONCE) => {
    const request = { query, timezone, top_k: count, explain: true };
    const { hits } = await call("POST", path`users/${user}/search`, request);
    const fresh = hits.filter(({ id }) => !shown.has(id) && shown.add(id));
    const next = hits.length === count && count < MAX_HITS && count + HITS_AT_ONCE;
    return [fresh.map((hit) => hitView(user, hit)), next];
  });
}
