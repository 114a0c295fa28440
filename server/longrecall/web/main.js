// Draws the view that the URL names, once a key has been accepted.

import { closeDialog } from "./dialogs.js";
import { byId, empty, exactId, fill, heading } from "./elements.js";
import { failure, hush } from "./feedback.js";
import { restoreImports } from "./imports.js";
import { amend, here, href, link } from "./place.js";
import { arrive } from "./position.js";
import { watchProgress } from "./progress.js";
import { account, get, key } from "./server.js";
import { forgetTitles } from "./titles.js";
import { askView } from "./views/ask.js";
import { dataView } from "./views/data.js";
import { forgetView } from "./views/forget.js";
import { knownView } from "./views/known.js";
import { searchView } from "./views/search.js";
import { sessionView } from "./views/session.js";
import { sessionsView } from "./views/sessions.js";
import { signInView } from "./views/sign-in.js";
import { usersView } from "./views/users.js";

const VIEWS = {
  users: usersView,
  ask: askView,
  known: knownView,
  search: searchView,
  sessions: sessionsView,
  session: sessionView,
  forget: forgetView,
  data: dataView,
};
const REFUSED = "This key is unknown or revoked. `longrecall key` prints the admin key.";

let signedIn = false;

async function signIn() {
  Object.assign(account, await get("whoami"));
  if (account.admin && !here().view) {
    const { users } = await get("users", { limit: 2 });
    if (users.length === 1) amend({ user: users[0].id });
  }
  signedIn = true;
  restoreImports();
  draw();
}

function showSignIn(problem) {
  signedIn = false;
  show(signInView(signIn, problem));
}

function draw() {
  if (!signedIn) return;
  const user = here().user ?? account.user;
  const asked = Object.hasOwn(VIEWS, here().view) && here().view;
  const view = !user ? "users" : asked && (asked !== "users" || account.admin) ? asked : "ask";
  amend({ view, user: view === "users" ? null : user });
  forgetTitles();
  show(account.admin || user === account.user ? VIEWS[view](here()) : otherUserView(user));
  watchProgress();
}

function otherUserView(user) {
  const own = link({ view: "ask", user: account.user }, exactId(account.user));
  return [
    heading("Another user's memory"),
    failure(["This address is of “", exactId(user), "”, and the key is for another user."]),
    empty("Open ", own, " instead."),
  ];
}

function show(content) {
  const { view, user } = here();
  closeDialog();
  document.body.dataset.view = signedIn ? view : "sign-in";
  byId("tabs").hidden = byId("user").hidden = !(signedIn && user);
  byId("sign-out").hidden = byId("banners").hidden = !signedIn;
  byId("read-only").hidden = !(signedIn && account.read_only);
  fill(byId("user"), user && (account.admin ? usersLink(user) : exactId(user)));
  for (const tab of byId("tabs").children) {
    const own = tab.dataset.view;
    tab.href = href({ view: own });
    tab.ariaCurrent = own === (view === "session" ? "sessions" : view) ? "page" : null;
    tab.hidden = own === "forget" && account.read_only;
  }
  // The browser's history keeps titles, so they hold nothing that could need erasing.
  const tab = signedIn && user && byId("tabs").querySelector("[aria-current]");
  document.title = tab ? `${tab.textContent} · longrecall` : "longrecall";
  fill(document.querySelector("main"), content);
  arrive();
}

function usersLink(user) {
  const anchor = link({ view: "users", user: null }, exactId(user));
  return Object.assign(anchor, { title: "Choose another user" });
}

byId("sign-out").onclick = () => {
  sessionStorage.clear();
  location.replace(location.pathname);
};
addEventListener("redraw", draw);
addEventListener("popstate", () => {
  hush();
  draw();
});
addEventListener("unauthorized", () => {
  key.clear();
  if (signedIn) showSignIn(REFUSED);
});

if (key.get()) signIn().catch((error) => showSignIn(error.message));
else showSignIn();
