import { $, button, composer, element, grow, newKey, server, showFacts, showMessages, showTable } from "./page.js";

const ROOT = "v1/operator/conversations", POLL_MS = 2500, MOST_LISTED = 5000;
const GROUPS = { flagged: "Need a person", pending: "Pending", stranded: "Cannot go on", open: "Open", closed: "Closed" };
const SHOWN_IF_EMPTY = ["pending", "open", "closed"];
const WARNINGS = {
  crisis: "A message suggested suicide, self-harm or abuse, and got the help text.",
  child: "The person seems to be under 18, so the agent stopped asking.",
  sample: "This is a sample scenario, and no real deal.",
  caller: "The caller gave this scenario, with its limits. It is none of your cases.",
};
// What each step that cannot be undone will do, given the conversation before it and after it.
const QUESTIONS = {
  approve: (before) => `Approve ${before.written}? This makes the deal binding.`,
  decline: (before) => `Decline ${before.written}? This ends the negotiation with no deal.`,
  "take-over": (before) => {
    const undoes = before.deal.status === "pending" ? ` This undoes the pending deal at ${before.written}.` : "";
    const withdraws = before.offers.assistant ? ` Its offer of ${before.offers.assistant.written} is withdrawn.` : "";
    return `Take over? The agent will never answer here again.${undoes}${withdraws}`;
  },
  "dealt-with": () => "Is this dealt with? It leaves the top of the list until there is a new sign of danger.",
  offer: (_, after) => `Offer ${after.offers.assistant.written}? They can accept it at once.`,
  accept: (before, after) => {
    const does = after.deal.status === "agreed" ? "This makes the deal binding." : "Once they confirm, it is a deal.";
    return `Accept ${before.offers.user.written}? ${does}`;
  },
  leave: (before) => (before.issues.length ? "Leave? This ends the negotiation with no deal." : "Close this conversation?"),
};
const call = server("operator key", refresh);
let conversation, listed, unsent, limit = 50, refreshFailed = false, isBusy = false;

const chosen = () => location.hash.slice(1);
const outcome = ({ deal, written, taken_over }) => [deal.status, written, taken_over && "taken over"].filter(Boolean).join(": ");
const named = (each) => (each.case ? `Case ${each.case}: ${each.setting}` : each.setting);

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
  const sections = Object.entries(GROUPS).filter(([group]) => counts[group] || SHOWN_IF_EMPTY.includes(group)).map(([group, title]) => {
    const rows = data.filter((each) => each.group === group).map(row);
    const more = button("Show more", () => ((limit = Math.min(MOST_LISTED, 4 * limit)), refresh()));
    more.hidden = rows.length >= counts[group] || limit === MOST_LISTED;
    return element("section", { ariaLabel: title }, element("h2", {}, `${title} (${counts[group]})`), element("ul", {}, ...rows), more);
  });
  $("lists").replaceChildren(...sections);
  if (focused) $(focused)?.focus();
  const waiting = counts.flagged + counts.pending + counts.stranded;
  document.title = `${waiting ? `(${waiting}) ` : ""}Conversations`;
}

function show(next) {
  if (next.id !== chosen() || (conversation?.id === next.id && next.version <= conversation.version)) return;
  const isNew = conversation?.id !== next.id, focused = document.activeElement;
  conversation = next;
  const { status } = next.deal, isDeal = next.issues.length > 0;
  const mayWrite = !isDeal || ["open", "pending"].includes(status) || next.flag === "crisis";
  $("one").hidden = false;
  $("title").textContent = outcome(next);
  $("warning").textContent = [WARNINGS[next.flag], next.trouble, isDeal && WARNINGS[next.source]].filter(Boolean).join(" ");
  $("warning").hidden = !$("warning").textContent;
  $("setting").textContent = next.setting;
  const secret = Object.entries(next.private).map(([name, value]) => [`${name} (private)`, value]);
  showFacts({ ...next.facts, ...Object.fromEntries(secret) });
  showMessages(next, "assistant");
  showTable(next, "assistant", send);
  $("table").hidden ||= !next.taken_over;
  $("compose").hidden = !(next.taken_over && mayWrite);
  $("approve").hidden = $("decline").hidden = status !== "pending";
  $("take-over").hidden = next.taken_over || !mayWrite;
  $("dealt-with").hidden = next.group !== "flagged";
  $("close").hidden = isDeal || !next.taken_over || !["open", "stopped"].includes(status);
  // Words that were meant for one person must not go to the next.
  if (isNew) $("text").value = "";
  if (isNew || focused.closest("[hidden]")) $("title").focus();
}

async function refresh() {
  // At once: no button may act on the conversation that was open before, while the next one loads.
  if (conversation?.id !== chosen()) [conversation, $("one").hidden] = [null, true];
  try {
    showLists(await call(`${ROOT}?limit=${limit}`));
    $("desk").hidden = false;
    if (chosen()) show(await call(`${ROOT}/${encodeURIComponent(chosen())}`));
    if (refreshFailed) $("status").textContent = "";
    refreshFailed = false;
  } catch (error) {
    refreshFailed = true;
    $("status").textContent = error.message;
  }
}

// One step at a time, on the conversation as it is shown now.
async function act(change) {
  if (isBusy || conversation?.id !== chosen()) return;
  isBusy = true;
  try {
    await change(`${ROOT}/${conversation.id}`, conversation);
    $("status").textContent = "";
  } catch (error) {
    $("status").textContent = error.message;
    $("status").scrollIntoView({ block: "nearest" });
  }
  isBusy = false;
  await refresh();
}

// The server says what a step would do, the operator agrees, and it is done only if nothing has changed meanwhile.
const step = (name, route = name, fields = {}) => act(async (path, seen) => {
  const post = (more) => call(`${path}/${route}`, { body: { ...fields, version: seen.version, ...more } });
  const after = await post({ dry_run: true }), beyond = after.beyond_limit.join("; ");
  const lines = [named(seen), QUESTIONS[name](seen, after), seen.trouble, beyond && `Beyond your limit: ${beyond}.`];
  if (seen.id !== chosen() || !confirm(lines.filter(Boolean).join("\n\n"))) return;
  show(await post(beyond && fields.act ? { beyond_limit: true } : {}));
});

const write = () => act(async (path) => {
  const body = { content: $("text").value.trim() }, said = JSON.stringify([path, body]);
  if (unsent?.said !== said) unsent = { said, key: newKey() };
  const next = await call(`${path}/messages`, { body, key: unsent.key });
  unsent = null;
  if ($("text").value.trim() === body.content) $("text").value = "";
  grow($("text"));
  show(next);
});

// A button sends its act alone. Words go out only by Send.
const send = (deed) => step(deed.kind, "messages", { act: deed });

async function poll() {
  if ($("login").hidden) await refresh();
  setTimeout(poll, POLL_MS);
}

composer(write);
for (const name of ["approve", "decline", "take-over", "dealt-with"]) $(name).addEventListener("click", () => step(name));
$("close").addEventListener("click", () => send({ kind: "leave" }));
$("delete").addEventListener("click", () => act(async (path, seen) => {
  const reopens = seen.case && seen.deal.status === "agreed" ? " Its case can then be agreed again." : "";
  if (!confirm(`${named(seen)}\n\nDelete this conversation (${outcome(seen)}) for good?${reopens}`)) return;
  await call(path, { method: "DELETE", body: { version: seen.version } });
  location.hash = "";
}));
addEventListener("hashchange", refresh);
poll();
