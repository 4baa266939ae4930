import { $, bubble, composer, fillOffer, grow, inWords, newKey, server, showFacts, showMessages, showTable, tab } from "./page.js";

const SLOW_MS = 4000, POLL_MS = 2500;
const ENDINGS = {
  agreed: (terms) => `You have a deal: ${terms}.`,
  pending: (terms) => `Waiting for approval: ${terms}. It is not binding yet, and this page will show the answer.`,
  declined: (terms) => `There is no deal: ${terms} was declined.`,
  pledged: (terms) => `You have pledged ${terms}.`,
  left: (_, isDeal) => (isDeal ? "The negotiation has ended with no deal." : "The conversation has ended."),
  expired: (_, isDeal) => (isDeal ? "The turns have run out, with no deal." : "The conversation has ended."),
};
const call = server("key", load);
let conversation, underWay, isFormEdited = false;

const isOver = () => conversation.issues.length > 0 && !["open", "pending"].includes(conversation.deal.status);
// Someone who may be in danger can still write, and be written to, once the negotiation is over.
const isSilent = () => isOver() && conversation.flag !== "crisis";
const canSend = () => conversation && !underWay && !isSilent();
const ownMessages = () => conversation?.messages.filter((each) => each.author === "person") ?? [];

function say(text, { cancel = false, retry = false } = {}) {
  const focused = [$("cancel"), $("retry")].find((each) => each === document.activeElement);
  $("status").textContent = text;
  [$("cancel").hidden, $("retry").hidden] = [!cancel, !retry];
  for (const each of [$("send"), ...$("table").querySelectorAll("button")]) each.ariaDisabled = String(!canSend());
  if (focused?.hidden) (conversation ? $("text") : $(cancel ? "cancel" : "retry")).focus();
}

function toTheEnd() {
  $("log").scrollTop = $("log").scrollHeight;
  scrollTo(0, document.documentElement.scrollHeight);
}

function setText(text) {
  $("text").value = text;
  tab.set("text", text);
  grow($("text"));
}

function show(next) {
  if (conversation?.id === next.id && next.version < conversation.version) return;
  const earlier = conversation, isNew = conversation?.id !== next.id;
  conversation = next;
  $("sample").hidden = !next.sample;
  $("scene").hidden = $("compose").hidden = false;
  if (isNew) {
    // Back leads to the conversation before.
    history[earlier ? "pushState" : "replaceState"](null, "", `#${next.id}`);
    $("setting").textContent = `${next.setting} You are the ${next.roles.user}.`;
    showFacts(next.facts);
    setText($("text").value);
    if (!$("agents").contains(document.activeElement)) $("text").focus();
  }
  const grew = showMessages(next, "user");
  showTable(next, "user", send);
  const ending = ENDINGS[next.deal.status]?.(next.written, next.issues.length > 0) ?? "";
  if ($("ending").textContent !== ending) $("ending").textContent = ending;
  $("ending").hidden = !ending;
  if (isSilent() && [$("compose"), $("table")].some((part) => part.contains(document.activeElement))) $("ending").focus();
  $("compose").hidden = isSilent();
  if (grew) toTheEnd();
  const request = tab.get("request");
  if (request?.givenBack && request.path.includes(next.id) && ownMessages().length > request.place) {
    // It arrived after all.
    takeBack(request);
    tab.set("request", null);
    say("");
  }
}

// A request is kept, with its key, until it is answered. Sending it again therefore never makes a second turn.
async function attempt(request) {
  underWay?.abort();
  const { signal } = (underWay = new AbortController());
  tab.set("request", request);
  $("unsent")?.remove();
  if (request.body.content) {
    $("log").append(Object.assign(bubble({ role: "user", ...request.body }, conversation.roles, "user"), { id: "unsent" }));
  }
  say("Waiting for the answer…");
  toTheEnd();
  const slow = setTimeout(() => signal.aborted || say("The agent is slow to answer.", { cancel: true, retry: true }), SLOW_MS);
  try {
    const next = await call(request.path, { ...request, signal });
    tab.set("request", null);
    settle();
    show(next);
    say("");
  } catch (error) {
    if (signal.aborted) return;
    const needsACase = !conversation && ["case", "scenario"].includes(error.param);
    const mayPass = !error.status || error.status >= 429;
    $("which").hidden = !needsACase;
    giveBack({ ...request, retry: mayPass, why: needsACase && error.param === "scenario" ? "" : error.message });
  } finally {
    clearTimeout(slow);
  }
}

function settle() {
  underWay = null;
  $("unsent")?.remove();
}

// The person's words go back into the box.
function giveBack(request) {
  settle();
  tab.set("request", { ...request, givenBack: true });
  if (request.body.content) setText([request.body.content, $("text").value].filter(Boolean).join("\n"));
  say(request.why, { retry: request.retry });
}

function takeBack({ givenBack, body: { content } }) {
  if (givenBack && content && $("text").value.startsWith(content)) setText($("text").value.slice(content.length).trim());
}

// After a reload the box still has the words, and the page must say what else is waiting to be sent.
function recall({ body: { act }, why, retry }) {
  if (act?.kind === "offer") fillOffer(act.terms);
  const what = act?.kind === "offer" ? `offer (${inWords(act.terms, conversation.issues)})` : "last message";
  say(`Your ${what} has not arrived. ${why}`, { retry });
}

// To stop waiting takes nothing back: the server may have the message already.
function cancel() {
  underWay.abort();
  giveBack({ ...tab.get("request"), retry: true, why: "You stopped waiting. If it arrives all the same, it will show here." });
}

function again(request) {
  takeBack(request);
  attempt({ ...request, givenBack: false });
}

function ask(path, body) {
  const earlier = tab.get("request");
  const isSame = earlier?.path === path && JSON.stringify(earlier.body) === JSON.stringify(body);
  attempt({ path, body, key: isSame ? earlier.key : newKey(), place: ownMessages().length });
}

// An offer binds, so it is not made unasked from fields that the person's own words may have overtaken.
function isMeant(act) {
  if (act?.kind === "leave") return confirm("Leave with no deal?");
  // Words that go to an operator are not read, and so have no act.
  const latest = ownMessages().at(-1), hasWritten = $("text").value.trim() || (latest && (latest.read || !latest.act));
  if (act?.kind !== "offer" || isFormEdited || !hasWritten) return true;
  return confirm(`Offer ${inWords(act.terms, conversation.issues)}? These terms bind you, whatever your message says.`);
}

function send(act) {
  if (!canSend() || !isMeant(act)) return;
  // Accept and Leave say nothing more, and a draft stays in the box.
  const content = (act && act.kind !== "offer") ? undefined : $("text").value.trim() || undefined;
  if (content) setText("");
  isFormEdited = false;
  $("text").focus();
  ask(`v1/conversations/${conversation.id}/messages`, { content, act });
}

function start() {
  ask("v1/conversations", { model: $("agent").value, case: new URLSearchParams(location.search).get("case") ?? undefined });
}

async function load() {
  const id = location.hash.slice(1);
  try {
    const agents = (await call("v1/models")).data.map((each) => each.id);
    $("agent").replaceChildren(...agents.map((name) => new Option(name)));
    $("agents").hidden = agents.length < 2;
    $("restart").hidden = false;
    $("agent").value = agents.at(-1);
    if (!id) return start();
    show(await call(`v1/conversations/${encodeURIComponent(id)}`));
    $("agent").value = [tab.get("agent"), conversation.model].find((name) => agents.includes(name)) ?? agents.at(-1);
    say("");
    const request = tab.get("request");
    if (request?.path.includes(id)) (request.givenBack ? recall : attempt)(request);
  } catch (error) {
    say(error.message, { retry: !error.status || error.status >= 429 });
  }
}

// The operator may approve, decline or take over at any time.
async function poll() {
  if (conversation && !underWay && !isSilent() && !document.hidden) {
    const next = await call(`v1/conversations/${conversation.id}`).catch((error) => {
      if (error.status === 404 && !underWay) say("This conversation has been deleted.");
    });
    if (next?.id === conversation.id && next.version > conversation.version && !underWay) show(next);
  }
  setTimeout(poll, POLL_MS);
}

composer(send);
$("text").value = tab.get("text") ?? "";
$("text").addEventListener("input", () => tab.set("text", $("text").value));
$("table").addEventListener("input", () => (isFormEdited = true));
$("agent").addEventListener("change", () => {
  tab.set("agent", $("agent").value);
  if (!underWay) say(conversation?.model === $("agent").value ? "" : `Start again to talk to ${$("agent").value}.`);
});
$("restart").addEventListener("click", () => {
  const isLive = ["open", "pending"].includes(conversation?.deal.status) && ownMessages().length > 0;
  if (isLive && !confirm("This conversation is not over. Start another?")) return;
  if (underWay) cancel();
  start();
});
$("cancel").addEventListener("click", cancel);
$("retry").addEventListener("click", () => {
  const request = tab.get("request");
  if (request && $("agent").value && (conversation || !location.hash)) again(request);
  else load();
});
addEventListener("hashchange", () => location.reload());
load();
poll();
