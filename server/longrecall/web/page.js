// What the page's controls do.

import { byId, counted, el, fill, handling, notify, number, textOf, time } from "./elements.js";
import { call, key, pageOf, path, send } from "./server.js";
import { messageView, recallView } from "./views.js";

const SESSIONS_AT_ONCE = 15;
const STATUS_MILLISECONDS = 3000;

let admin = false;
let importing = false;
let embedding = false;
let user = null;
let session = null;
/** Draws the main view. It is called again after an erasure. */
let view = null;

async function signIn() {
  try {
    await showStatus();
    admin = true;
  } catch (error) {
    // A key that is bound to one user may neither see the status nor list the users.
    if (error.status !== 403) {
      byId("sign-in").hidden = false;
      throw error;
    }
  }
  byId("sign-in").hidden = true;
  byId("app").hidden = byId("sign-out").hidden = false;
  byId("no-user").textContent = admin
    ? "Choose a user, or type a new id to import a chat history for it."
    : "This key is for one user. Type that user's id.";
  byId("user-id").focus();
  if (!admin) return;
  setInterval(() => (importing || embedding) && showStatus().catch(() => {}), STATUS_MILLISECONDS);
  await showUsers();
  const choices = byId("users").querySelectorAll("button");
  if (choices.length === 1) await openUser(choices[0].value);
}

async function showStatus() {
  const { users, messages, pending } = await call("GET", "status");
  const facts = [counted(users, "user"), counted(messages, "message")];
  embedding = pending > 0;
  if (embedding) facts.push(`${number(pending)} to embed`);
  byId("status").textContent = facts.join(" · ");
}

function choice(id, open, ...content) {
  return el("li", {}, el("button", { value: id, onclick: handling(() => open(id)) }, ...content));
}

function markChoices() {
  for (const [list, chosen] of [["users", user], ["sessions", session]]) {
    for (const button of byId(list).querySelectorAll("button")) {
      button.ariaCurrent = button.value === chosen ? "true" : null;
    }
  }
}

async function showUsers() {
  if (!admin) return;
  await fill(byId("users"), async (after) => {
    const { users, next } = await pageOf("users", 20, after);
    const items = users.map(({ id, messages }) =>
      choice(id, openUser, el("bdi", {}, id), el("small", {}, counted(messages, "message"))),
    );
    return [items, next];
  });
  markChoices();
}

async function showSessions() {
  const [owner, all] = [user, []];
  let after = null;
  do {
    const page = await pageOf(path`users/${owner}/sessions`, 1000, after);
    all.push(...page.sessions);
    after = page.next;
  } while (after);
  if (owner !== user) return;
  all.sort((a, b) => new Date(b.last) - new Date(a.last));
  await fill(byId("sessions"), (from = 0) => {
    const to = from + SESSIONS_AT_ONCE;
    return [all.slice(from, to).map(sessionChoice), to < all.length && to];
  });
  markChoices();
}

function sessionChoice({ id, messages, last }) {
  const title = el("bdi", { title: id }, id);
  openingOf(id).then((text) => text && (title.textContent = text), () => {});
  const facts = el("small", {}, last && time(last), ` · ${counted(messages, "message")}`);
  return choice(id, openSession, title, facts);
}

/** Imported sessions have ids that tell a reader nothing. */
async function openingOf(id) {
  const { messages } = await pageOf(path`users/${user}/sessions/${id}/messages`, 3);
  return textOf(messages.find(({ role }) => role === "user") ?? {}).slice(0, 80);
}

async function openUser(id) {
  await pageOf(path`users/${id}/sessions`, 1);
  setUser(id);
  byId("query").focus();
  await Promise.all([show(hint), showSessions()]);
}

function setUser(id) {
  user = byId("user-name").textContent = id;
  byId("memory").hidden = byId("history").hidden = id === null;
  byId("no-user").hidden = id !== null;
  byId("sessions").replaceChildren();
  setSession(null);
}

function setSession(id) {
  session = id;
  byId("in-session").hidden = id === null;
  byId("in-session-text").textContent = `With the recent turns of the session “${id}”`;
  markChoices();
}

async function show(draw) {
  view = draw;
  const children = await draw();
  if (view === draw) byId("view").replaceChildren(...children);
}

function hint() {
  const text = "Ask a question, open a session, or import a ChatGPT or Claude export.";
  return [el("p.empty", {}, text)];
}

async function openSession(id) {
  const target = path`users/${user}/sessions/${id}`;
  const onclick = handling(() => erase("this session", target, setSession));
  setSession(id);
  await show(async () => {
    const list = el("ol", { id: "messages" });
    await fill(list, async (after) => {
      const { messages, next } = await pageOf(`${target}/messages`, 100, after);
      return [messages.map((message) => messageView(message, eraseMessage)), next];
    });
    const button = el("button.danger", { onclick }, "Erase session");
    return [el("div.title", {}, el("h3", {}, "Session ", el("bdi", {}, id)), button), list];
  });
  byId("view").focus();
}

function ask() {
  const budget = byId("budget").valueAsNumber;
  const target = path`users/${user}/preview`;
  const request = {
    query: byId("query").value,
    session: byId("with-turns").checked ? session : null,
    timezone: Intl.DateTimeFormat().resolvedOptions().timeZone,
    budget,
    recall_budget: budget,
    explain: true,
  };
  return show(async () => recallView(await call("POST", target, request), eraseMessage));
}

function eraseMessage(id) {
  return handling(() => erase("this message", path`users/${user}/messages/${id}`));
}

/** `leave` is called with null if what is open is what was erased. */
async function erase(what, target, leave) {
  if (!confirm(`Erase ${what} for good?`)) return;
  const { deleted } = await call("DELETE", target);
  notify([`Erased ${counted(deleted, "message")}.`]);
  leave?.(null);
  await refresh(leave ? hint : view);
  byId("view").focus();
}

function refresh(draw) {
  return Promise.all([show(draw), showUsers(), user && showSessions(), admin && showStatus()]);
}

async function importFiles() {
  const [owner, files, lines] = [user, [...byId("files").files], []];
  let failed = false;
  byId("files").value = "";
  importing = true;
  for (const file of files) {
    notify([...lines, `Importing ${file.name}…`]);
    try {
      const target = `${path`users/${owner}/import`}?name=${encodeURIComponent(file.name)}`;
      const report = await (await send("POST", target, file)).json();
      lines.push(...reportLines(file, report));
      failed ||= report.refused > 0;
    } catch (error) {
      const report = error.problem?.imported;
      lines.push(error.message, ...(report?.added ? reportLines(file, report) : []));
      failed = true;
    }
  }
  importing = false;
  notify(lines, failed);
  await refresh(view);
}

function reportLines(file, { added, sessions, duplicates, skipped, refused, refusals }) {
  const stored = `${counted(added, "message")} in ${counted(sessions, "session")}`;
  const known = duplicates ? `; ${number(duplicates)} stored already` : "";
  return [
    `${file.name}: imported ${stored}${known}.`,
    ...Object.entries(skipped).map(([reason, count]) => `Skipped ${number(count)}: ${reason}.`),
    ...refusals.map((refusal) => `Not stored: ${refusal}`),
    ...(refused > refusals.length ? [`Not stored: ${number(refused - refusals.length)} more.`] : []),
  ];
}

async function exportUser() {
  const download = `${user}.jsonl`;
  const href = URL.createObjectURL(await (await send("GET", path`users/${user}/export`)).blob());
  el("a", { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

byId("sign-in").onsubmit = handling(() => {
  key.set(byId("key").value.trim());
  return signIn();
});
byId("sign-out").onclick = () => {
  key.clear();
  location.reload();
};
byId("open-user").onsubmit = handling(async () => {
  await openUser(byId("user-id").value);
  byId("user-id").value = "";
});
byId("ask").onsubmit = handling(ask);
byId("import").onclick = () => byId("files").click();
byId("files").onchange = handling(importFiles);
byId("export").onclick = handling(exportUser);
byId("erase-user").onclick = handling(() =>
  erase(`every message and key of ${user}`, path`users/${user}`, setUser),
);

if (key.get()) {
  handling(signIn)();
} else {
  byId("sign-in").hidden = false;
  byId("key").focus();
}
