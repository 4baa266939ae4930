// What both pages share. Whatever anyone has said reaches a page as text nodes only.
export const $ = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const button = (text, onclick) => element("button", { type: "button", onclick }, text);

// The first click of a double click can put another button under the pointer, and the second must not press that.
addEventListener("click", (event) => {
  if (event.detail < 2 || !event.target.closest("button, a")) return;
  event.preventDefault();
  event.stopPropagation();
}, { capture: true });

// crypto.randomUUID is missing from a page that is served over plain HTTP.
export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export const tab = {
  get: (name) => JSON.parse(sessionStorage.getItem(name)),
  set: (name, value) => sessionStorage.setItem(name, JSON.stringify(value ?? null)),
};

// Returns a function that calls the server with the key that is kept under this name.
export function server(keyName, onLogin) {
  $("login").addEventListener("submit", (event) => {
    event.preventDefault();
    tab.set(keyName, $("key").value.trim());
    onLogin();
  });
  return async (path, { body, key, signal, method = body ? "POST" : "GET" } = {}) => {
    const secret = (tab.get(keyName) ?? "").replace(/[^ -~]/g, "?");
    const headers = { "Content-Type": "application/json", Authorization: `Bearer ${secret}` };
    if (key) headers["Idempotency-Key"] = key;
    const response = await fetch(path, { method, headers, signal, body: body && JSON.stringify(body) }).catch(() => null);
    const answer = await response?.json().catch(() => null);
    if (!answer) throw new Error("The server cannot be reached.");
    const wasHidden = $("login").hidden;
    $("login").hidden = response.status !== 401;
    if (response.ok) return answer;
    if (response.status === 401) {
      if (wasHidden) $("key").focus();
      answer.error.message = secret ? "That key is wrong." : "";
    }
    throw Object.assign(new Error(answer.error.message), { status: response.status, code: answer.error.code, param: answer.error.param });
  };
}

export function grow(box) {
  box.style.height = "auto";
  box.style.height = `${box.scrollHeight + 2}px`;
}

// Enter sends, and Shift+Enter starts a line.
export function composer(onSend) {
  $("text").addEventListener("input", () => grow($("text")));
  $("text").addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    $("compose").requestSubmit();
  });
  $("compose").addEventListener("submit", (event) => {
    event.preventDefault();
    if ($("text").value.trim()) onSend();
    $("text").focus();
  });
}

export function showFacts(facts) {
  const pairs = Object.entries(facts).map(([name, value]) => [element("dt", {}, name.replaceAll("_", " ")), element("dd", {}, value)]);
  $("facts").replaceChildren(...pairs.flat());
}

function vote({ approves, emphasis, suggestion }) {
  const verdict = approves === null ? "Unreadable" : approves ? "Yes" : "No";
  return element("li", {}, element("b", {}, verdict), ` ${emphasis} `, element("i", {}, suggestion ?? ""));
}

function behind(details) {
  const line = (label, text) => (text ? [element("p", {}, element("b", {}, `${label}: `), text)] : []);
  const lines = [
    ...line("Move", details.choice),
    ...line("Plan", details.plan.join(" → ")),
    ...line("Thoughts", details.thoughts),
    ...details.drafts.flatMap((draft, index) => [
      ...line(`Draft ${index + 1}`, draft.text),
      element("ul", {}, ...draft.critiques.map(vote)),
      ...line("Advice", draft.advice),
    ]),
    ...details.blocked.flatMap((text) => line("Dropped", text)),
  ];
  const summary = element("summary", {}, `Strategy: ${details.strategy ?? "none named"}`);
  return lines.length || details.strategy ? [element("details", {}, summary, ...lines)] : [];
}

// `seat` is the role of whoever is looking: "user" or "assistant".
export function bubble({ role, author, content, act, read, written, details }, roles, seat) {
  const agent = author === "operator" ? "a person" : "an AI agent";
  const speaker = role === "assistant" ? `The ${roles.assistant}, ${agent}` : `${seat === "user" ? "You, the" : "The"} ${roles.user}`;
  // The agent's messages end by stating their act. A person's may say one thing and do another.
  const does = author === "person" && { offer: `an offer of ${written}`, accept: `a yes to ${written}`, leave: "leaving" }[act?.kind];
  return element(
    "article",
    { className: role === seat ? "own" : "" },
    element("small", {}, speaker + (author === "opening" ? " (scripted opening)" : "")),
    element("p", {}, content),
    ...(does ? [element("small", {}, `${read ? "Read as" : "Sent as"} ${does}`)] : []),
    ...(details ? behind(details) : []),
  );
}

// Only new messages are added, so that a screen reader says each once. Returns whether there were any.
export function showMessages({ id, messages, roles }, seat) {
  const log = $("log");
  if (log.dataset.id !== id) log.replaceChildren();
  log.dataset.id = id;
  const added = messages.slice(log.querySelectorAll("article:not(#unsent)").length).map((each) => bubble(each, roles, seat));
  if ($("unsent")) $("unsent").before(...added);
  else log.append(...added);
  return added.length > 0;
}

function field({ name, label, currency, step, options }) {
  const input = options.length
    ? element("select", {}, ...options.map(([value, text]) => new Option(text, JSON.stringify(value))))
    : element("input", { type: "number", step: step ?? "any", required: true });
  input.dataset.issue = name;
  return element("label", {}, `${label}${currency ? ` (${currency})` : ""} `, input);
}

const fields = () => [...$("offer").querySelectorAll("[data-issue]")];

export function fillOffer(terms) {
  for (const input of fields()) {
    const value = terms[input.dataset.issue];
    input.value = input.type === "number" ? value : JSON.stringify(value);
  }
}

// Terms as the form names them, for an offer that the server has not worded yet.
export function inWords(terms, issues) {
  const piece = ({ name, label, currency, options }) =>
    options.find(([value]) => value === terms[name])?.[1] ?? `${label} ${terms[name]}${currency ? ` ${currency}` : ""}`;
  return issues.map(piece).join(", ");
}

// The standing offers, and the means to offer, accept and leave. The fields follow one's own offer, however it was made,
// and otherwise keep what is typed into them.
export function showTable({ id, issues, offers, deal }, seat, onAct) {
  const table = $("table"), about = JSON.stringify([id, issues]);
  table.hidden = !issues.length || !(deal.status === "open" || (deal.status === "pending" && seat === "user"));
  const [own, theirs] = [offers[seat], offers[seat === "user" ? "assistant" : "user"]];
  if (table.dataset.about !== about) {
    const form = element("form", { id: "offer" }, ...issues.map(field), element("button", {}, "Offer"));
    form.onsubmit = (event) => {
      event.preventDefault();
      const value = (input) => (input.type === "number" ? input.valueAsNumber : JSON.parse(input.value));
      onAct({ kind: "offer", terms: Object.fromEntries(fields().map((input) => [input.dataset.issue, value(input)])) });
    };
    const accept = element("button", { id: "accept", type: "button" }, "Accept");
    table.replaceChildren(
      element("div", { className: "row", id: "standing" }, element("p", { id: "theirs" }), accept, element("p", { id: "yours" })),
      element("div", { className: "row" }, form, button("Leave", () => onAct({ kind: "leave" }))),
    );
    Object.assign(table.dataset, { about, own: "" });
    if (theirs) fillOffer(theirs.terms);
  }
  if (own && table.dataset.own !== (table.dataset.own = JSON.stringify(own.terms))) fillOffer(own.terms);
  $("offer").hidden = $("standing").hidden = deal.status !== "open";
  $("theirs").replaceChildren("Their offer: ", element("b", {}, theirs?.written ?? "none"));
  $("yours").replaceChildren("Your offer: ", element("b", {}, own?.written ?? "none"));
  $("accept").hidden = !theirs;
  // With the terms that are shown, so that an offer which has changed since is not accepted unseen.
  $("accept").onclick = () => onAct({ kind: "accept", terms: theirs.terms });
}
