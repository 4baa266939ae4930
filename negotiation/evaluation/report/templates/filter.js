"use strict";
const form = document.getElementById("filters");
if (form) {
  const episodes = [...document.querySelectorAll(".episode")], status = document.getElementById("shown");
  const unfiltered = status.textContent;
  // Read on the first search, so that opening the page costs nothing.
  const texts = new Map();
  const textOf = (episode) => {
    if (!texts.has(episode)) texts.set(episode, episode.textContent.toLowerCase());
    return texts.get(episode);
  };
  const filter = () => {
    const chosen = [...new FormData(form)].map(([name, value]) => [name, value.trim()]).filter(([, value]) => value);
    const { agent, outcome, persona, text, case: index } = Object.fromEntries(chosen);
    const matches = (episode, own = episode.dataset) =>
      (!agent || own.agent === agent) &&
      (!outcome || own.outcome === outcome) &&
      (!persona || [own.persona, ...own.persona.split("/")].includes(persona)) &&
      (!index || episode.parentElement.dataset.case === index) &&
      (!text || textOf(episode).includes(text.toLowerCase()));
    const found = new Set(episodes.filter((episode) => matches(episode)));
    // Beside an ending or a phrase, the other agents' play of that case stays.
    const withOthers = Boolean(outcome || text);
    for (const group of document.querySelectorAll(".case")) {
      group.hidden = ![...group.children].some((episode) => found.has(episode));
    }
    for (const episode of episodes) {
      episode.hidden = !found.has(episode) && !withOthers;
      episode.classList.toggle("beside", !found.has(episode));
    }
    const named = chosen.map(([name, value]) => `${name} ${value.replaceAll("_", " ")}`).join(", ");
    const filtered = `Filtered by ${named}: ${found.size} of the ${episodes.length} episodes here`;
    status.textContent = chosen.length ? `${filtered}${withOthers ? ", beside the other agents' play of their cases" : ""}.` : unfiltered;
  };
  form.addEventListener("input", filter);
  form.addEventListener("submit", (event) => event.preventDefault());
  form.hidden = false;
  // A browser may restore the choices after a reload.
  window.addEventListener("pageshow", filter);
}
// Paper cannot be unfolded. Only the tables are opened: the transcripts would fill hundreds of pages.
let opened = [];
window.addEventListener("beforeprint", () => {
  opened = [...document.querySelectorAll("details.on-paper:not([open])")];
  for (const each of opened) each.open = true;
});
window.addEventListener("afterprint", () => {
  for (const each of opened) each.open = false;
});
