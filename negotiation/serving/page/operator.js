import { $, button, composer, element, grow, newKey, server, showFacts, showMessages, showTable } from "./page.js";

const ROOT = "v1/operator/conversations", POLL_MS = 2500, MOST_LISTED = 5000;
const GROUPS = { flagged: "Need a person", pending: "Pending", open: "Open", closed: "Closed" };
const WARNINGS = {
  crisis: "A message suggested suicide, self-harm or abuse. The agent has stopped, and has given the help text.",
  child: "The person seems to be under 18, so the agent stopped asking.",
  sample: "This is a sample scenario, and no real deal.",
  caller: "The caller gave this scenario, with its limits. It is none of your cases.",
};
const call = server("operator key", refresh);
let conversation, listed, unsent, limit = 50, refreshFailed = false;

const chosen = () => location.hash.slice(1);
const outcome = ({ deal, written, taken_over }) => [deal.status, written, taken_over && "taken over"].filter(Boolean).join(": ");

function row(each) {
  const when = new Date(each.updated * 1000).toLocaleString();
  const about = element("small", {}, [each.case ?? each.source, each.model, when].join(" · "));
  const link = element("a", { id: `row-${each.id}`, href: `#${each.id}`, ariaCurrent: String(each.id === chosen()) }, each.setting);
  link.append(element("small", {}, outcome(each)), about);
  return element("li", {}, link);
}

function showLists({ data, counts }) {
  if (listed === (listed = JSON.stringify([data, counts, chosen()]))) return;
  const focused = $("lists").contains(document.activeElement) && document.activeElement.id;
  const sections = Object.entries(GROUPS).filter(([group]) => counts[group] || group !== "flagged").map(([group, title]) => {
    const rows = data.filter((each) => each.group === group).map(row);
    const more = button("Show more", () => ((limit = Math.min(MOST_LISTED, 4 * limit)), refresh()));
    more.hidden = rows.length >= counts[group] || limit === MOST_LISTED;
    return element("section", { ariaLabel: title }, element("h2", {}, `${title} (${counts[group]})`), element("ul", {}, ...rows), more);
  });
  $("lists").replaceChildren(...sections);
  if (focused) $(focused)?.focus();
  const waiting = counts.flagged + counts.pending;
  document.title = `${waiting ? `(${waiting}) ` : ""}Conversations`;
}

function show(next) {
  if (next.id !== chosen() || (conversation?.id === next.id && next.version <= conversation.version)) return;
  const isNew = conversation?.id !== next.id, focused = document.activeElement;
  conversation = next;
  const isDeal = next.issues.length > 0, isLive = !isDeal || next.group !== "closed";
  $("one").hidden = false;
  $("title").textContent = outcome(next);
  $("warning").textContent = WARNINGS[next.flag] ?? (isDeal ? WARNINGS[next.source] : "") ?? "";
  $("warning").hidden = !$("warning").textContent;
  $("setting").textContent = next.setting;
  const secret = Object.entries(next.private).map(([name, value]) => [`${name} (private)`, value]);
  showFacts({ ...next.facts, ...Object.fromEntries(secret) });
  showMessages(next, "assistant");
  showTable(next, "assistant", send);
  $("table").hidden ||= !next.taken_over;
  $("compose").hidden = !(next.taken_over && isLive);
  $("approve").hidden = $("decline").hidden = next.group !== "pending";
  $("take-over").hidden = next.taken_over || !isLive;
  $("close").hidden = isDeal || !next.taken_over || next.group === "closed";
  // Words that were meant for one person must not go to the next.
  if (isNew) $("text").value = "";
  if (isNew || focused.closest("[hidden]")) $("title").focus();
}

async function refresh() {
  try {
    showLists(await call(`${ROOT}?limit=${limit}`));
    $("desk").hidden = false;
    if (conversation?.id !== chosen()) [conversation, $("one").hidden] = [null, true];
    if (chosen()) show(await call(`${ROOT}/${encodeURIComponent(chosen())}`));
    if (refreshFailed) $("status").textContent = "";
    refreshFailed = false;
  } catch (error) {
    refreshFailed = true;
    $("status").textContent = error.message;
  }
}

async function act(change) {
  try {
    await change(`${ROOT}/${conversation.id}`);
    $("status").textContent = "";
  } catch (error) {
    $("status").textContent = error.message;
    $("status").scrollIntoView({ block: "nearest" });
  }
  await refresh();
}

const send = (deed) => act(async (path) => {
  const body = { content: $("text").value.trim() || undefined, act: deed };
  const said = JSON.stringify([path, body]);
  if (unsent?.said !== said) unsent = { said, key: newKey() };
  const post = (more) => call(`${path}/messages`, { body: { ...body, ...more }, key: unsent.key });
  const next = await post().catch((error) => {
    if (error.code !== "beyond_limit") throw error;
    return confirm("These terms are beyond the limit. Send them all the same?") ? post({ beyond_limit: true }) : null;
  });
  if (!next) return;
  [unsent, $("text").value] = [null, ""];
  grow($("text"));
  show(next);
});

async function poll() {
  if ($("login").hidden) await refresh();
  setTimeout(poll, POLL_MS);
}

composer(send);
for (const name of ["approve", "decline", "take-over"]) {
  $(name).addEventListener("click", () => act(async (path) => show(await call(`${path}/${name}`, { method: "POST" }))));
}
$("close").addEventListener("click", () => send({ kind: "leave" }));
$("delete").addEventListener("click", () => confirm("Delete this conversation for good?") && act(async (path) => {
  await call(path, { method: "DELETE" });
  location.hash = "";
}));
addEventListener("hashchange", refresh);
poll();
