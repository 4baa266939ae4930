"use strict";
// The server keeps nothing, so the conversation lives here. Whatever is said reaches the page as text nodes only.
const $ = (id) => document.getElementById(id);
const ENDINGS = { agreed: "You have a deal.", left: "There is no deal.", expired: "The turns have run out, with no deal." };
let scene, messages, waiting;

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

async function call(path, options = {}) {
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${$("key").value}` };
  const response = await fetch(path, { ...options, headers });
  $("login").hidden = response.status !== 401;
  const body = await response.json();
  if (!response.ok) throw new Error(body.error.message);
  return body;
}

function vote({ approves, emphasis, suggestion }) {
  const verdict = approves === null ? "Unreadable" : approves ? "Yes" : "No";
  return element("li", element("b", verdict), ` ${emphasis} `, element("i", suggestion ?? ""));
}

function behind(details) {
  const line = (label, text) => (text ? [element("p", element("b", `${label}: `), text)] : []);
  return element(
    "details",
    element("summary", `Strategy: ${details.strategy ?? "none named"}`),
    ...line("Plan", details.plan.join(" → ")),
    ...line("Thoughts", details.thoughts),
    ...details.drafts.flatMap((draft, index) => [
      ...line(`Draft ${index + 1}`, draft.text),
      element("ul", ...draft.critiques.map(vote)),
      ...line("Advice", draft.advice),
    ]),
    ...details.blocked.flatMap((text) => line("Dropped", text)),
  );
}

function show(role, text, details) {
  const speaker = role === "user" ? `You, the ${scene.your_role}` : `The ${scene.role}, an AI agent`;
  const bubble = element("article", element("small", speaker), element("p", text), ...(details ? [behind(details)] : []));
  bubble.className = role;
  $("log").append(bubble);
  bubble.scrollIntoView({ block: "end" });
  return bubble;
}

// A turn counts only once it is answered. Otherwise the person's words go back into the box.
async function turn(text) {
  const said = text ? [{ role: "user", content: text }] : [];
  const bubble = text ? show("user", text) : null;
  const { signal } = (waiting = new AbortController());
  $("send").disabled = true;
  $("status").textContent = `The ${scene.role} is thinking…`;
  try {
    const body = JSON.stringify({ model: $("agent").value, messages: [...messages, ...said], details: scene.details });
    const { choices, details, deal } = await call("v1/chat/completions", { method: "POST", body, signal });
    messages.push(...said, { ...choices[0].message, strategy: details?.strategy });
    show("assistant", choices[0].message.content, details);
    $("status").textContent = ENDINGS[deal?.status] ?? "";
    if (deal?.status in ENDINGS) return;
  } catch (error) {
    if (signal.aborted) return;
    bubble?.remove();
    $("text").value ||= text;
    $("status").textContent = error.message;
  }
  $("send").disabled = false;
}

function start() {
  waiting?.abort();
  messages = [];
  $("log").replaceChildren();
  $("status").textContent = "";
  $("send").disabled = false;
  for (const { speaker, text } of scene.opening) show(speaker === scene.role ? "assistant" : "user", text);
  if (scene.opening.at(-1)?.speaker === scene.your_role) turn("");
}

async function load() {
  try {
    scene = await call("scene");
  } catch (error) {
    $("status").textContent = error.message;
    return;
  }
  $("setting").textContent = scene.setting;
  const facts = Object.entries(scene.facts);
  $("facts").replaceChildren(...facts.flatMap(([name, value]) => [element("dt", name.replaceAll("_", " ")), element("dd", value)]));
  $("agent").replaceChildren(...scene.agents.map((name) => new Option(name)));
  $("agent").value = scene.agents.at(-1);
  start();
}

$("compose").addEventListener("submit", (event) => {
  event.preventDefault();
  const text = $("text").value.trim();
  $("text").value = "";
  if (text) turn(text);
});
$("login").addEventListener("submit", (event) => {
  event.preventDefault();
  load();
});
$("restart").addEventListener("click", () => scene && start());
$("agent").addEventListener("change", start);
load();
