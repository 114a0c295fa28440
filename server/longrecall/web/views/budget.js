// The bar that shows where a recall's budget went.

import { counted, el, number } from "../elements.js";

const SHARES = {
  system: "System prompt",
  facts: "Facts",
  recalled: "Passages",
  turns: "Recent turns",
  framing: "Framing",
  unused: "Unused",
};

export function budgetView({ recall, spent }) {
  const tokens = { ...spent, unused: recall.budget - recall.tokens };
  const shares = Object.keys(SHARES).filter((share) => tokens[share] > 0);
  const segments = shares.map((share) => {
    const segment = el(`i.${share}`, {});
    segment.style.flexGrow = tokens[share];
    return segment;
  });
  const legend = shares.map((share) =>
    el("li", {}, el(`i.${share}`, {}), `${SHARES[share]} `, el("b", {}, number(tokens[share]))),
  );
  const passages = recall.recalled.length;
  const counts = [
    counted(recall.facts.length, "fact"),
    counted(passages, "passage"),
    passages && `${Math.round(recall.confidence * 100)}% likely to be relevant`,
  ];
  return el(
    "section.card",
    { id: "budget" },
    el(
      "div.foot",
      {},
      el(
        "h2",
        { role: "status" },
        `${number(recall.tokens)} of ${counted(recall.budget, "token")}`,
      ),
      el("small", {}, counts.filter(Boolean).join(" · ")),
    ),
    el("div.shares", { ariaHidden: "true" }, segments),
    el("ul.legend", {}, legend),
  );
}
