// Runs imports, and shows how far they are above every view until that is closed.

import { button, byId, counted, el, exactId, fill, number } from "./elements.js";
import { here, redraw } from "./place.js";
import { progressOf, watchProgress } from "./progress.js";
import { path, queryOf, upload } from "./server.js";

const COUNT_MILLISECONDS = 700;
const RESUME = "Import the same file again to add the rest. Nothing is stored twice.";
const RELOADED = "The page was closed during this import, so only a part of it may be stored.";

/** Each has `user`, `name`, `state` ("running", "done" or "failed") and `lines`. */
const imports = new Set();
let queue = Promise.resolve();

export function importFiles(user, files) {
  for (const file of files) {
    const job = { user, name: file.name, file, state: "running", lines: ["Waiting for its turn."] };
    show(job);
    queue = queue.then(() => run(job));
  }
}

/** Shows the imports that this tab had before a reload. */
export function restoreImports() {
  if (imports.size) return;
  for (const job of JSON.parse(sessionStorage.getItem("imports")) ?? []) {
    show(job.state === "running" ? { ...job, state: "failed", lines: [RELOADED, RESUME] } : job);
  }
}

export function closeImportsOf(user) {
  for (const job of imports) if (job.user === user) close(job);
}

async function run(job) {
  let [stored, timer] = [0, null];
  const report = (lines, share) => job.state === "running" && update(job, { lines, share });
  try {
    const before = (await progressOf(job.user)).messages;
    async function count() {
      const progress = await progressOf(job.user).catch(() => null);
      const earlier = stored;
      if (progress) stored = Math.max(progress.messages - before, 0);
      if (stored > earlier)
        report([`${counted(stored, "message")} stored so far. You can go on meanwhile.`]);
      if (job.state === "running") timer = setTimeout(count, COUNT_MILLISECONDS);
    }
    count();
    const target = path`users/${job.user}/import` + queryOf({ name: job.name });
    const imported = await upload(target, job.file, (share) =>
      share < 1 ? report([`${Math.floor(share * 100)}% sent.`], share) : report(["Reading it."]),
    );
    update(job, { state: imported.refused ? "failed" : "done", lines: linesOf(imported) });
  } catch (error) {
    update(job, {
      state: "failed",
      lines: failureLines(error, stored),
      mayRetry: !(error.status < 500),
    });
  }
  clearTimeout(timer);
  watchProgress();
  // Other views may hold something that is being typed.
  if (["sessions", "users"].includes(here().view) && !document.querySelector("dialog")) redraw();
}

function failureLines({ message, problem, status }, stored) {
  if (!problem) {
    const part = stored
      ? `At least ${counted(stored, "message")} are`
      : "A part of the file may be";
    return [message, `${part} stored.`, RESUME];
  }
  const isPartial = problem.imported?.added > 0 && status !== 410;
  return isPartial ? [message, ...linesOf(problem.imported), RESUME] : [message];
}

function linesOf({ added, sessions, duplicates, deleted, skipped, refused, refusals }) {
  return [
    `Imported ${counted(added, "message")} in ${counted(sessions, "session")}.`,
    duplicates > deleted && `Stored already: ${number(duplicates - deleted)}.`,
    deleted && `Erased earlier, and not brought back: ${number(deleted)}.`,
    ...Object.entries(skipped).map(([reason, count]) => `Skipped ${number(count)}: ${reason}.`),
    ...refusals.map((refusal) => `Not stored: ${refusal}`),
    refused > refusals.length && `Not stored: ${number(refused - refusals.length)} more.`,
  ].filter(Boolean);
}

function show(job) {
  imports.add(job);
  byId("imports").append((job.element = el("div", {})));
  update(job, {});
}

function update(job, changes) {
  const { user, name, state, lines, share, mayRetry } = Object.assign(job, changes);
  const running = state === "running";
  function retry() {
    close(job);
    importFiles(user, [job.file]);
  }
  job.element.className = `banner ${state}`;
  fill(
    job.element,
    el(
      "div.stack",
      {},
      el(
        "p.strong",
        {},
        running ? "Importing " : "Import of ",
        el("bdi", {}, name),
        " for ",
        exactId(user),
      ),
      lines.map((line) => el("p", {}, line)),
      running && el("progress", { ariaLabel: name, ...(share && { value: share }) }),
    ),
    mayRetry && button("plain", "Try again", retry),
    !running && button("quiet", "Close", () => close(job)),
  );
  save();
}

function close(job) {
  imports.delete(job);
  job.element.remove();
  save();
}

function save() {
  const kept = JSON.stringify([...imports], ["user", "name", "state", "lines"]);
  sessionStorage.setItem("imports", kept);
}

addEventListener("beforeunload", (event) => {
  if ([...imports].some(({ state }) => state === "running")) event.preventDefault();
});
