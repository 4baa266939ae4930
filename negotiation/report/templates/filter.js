"use strict";
const form = document.getElementById("filters");
if (form) {
  const episodes = [...document.querySelectorAll(".episode")];
  // Read on the first search, so that opening the page costs nothing.
  const texts = new Map();
  const textOf = (episode) => {
    if (!texts.has(episode)) texts.set(episode, episode.textContent.toLowerCase());
    return texts.get(episode);
  };
  const filter = () => {
    const { agent, outcome, persona, text } = Object.fromEntries(new FormData(form));
    const phrase = text.trim().toLowerCase();
    for (const episode of episodes) {
      const own = episode.dataset;
      episode.hidden = !(
        (!agent || own.agent === agent) &&
        (!outcome || own.outcome === outcome) &&
        (!persona || [own.persona, ...own.persona.split("/")].includes(persona)) &&
        (!phrase || textOf(episode).includes(phrase))
      );
    }
    const shown = episodes.filter((episode) => !episode.hidden).length;
    form.querySelector("output").textContent = `${shown} of ${episodes.length} shown`;
  };
  form.addEventListener("input", filter);
  form.addEventListener("submit", (event) => event.preventDefault());
  form.hidden = false;
  // A browser may restore the choices after a reload.
  window.addEventListener("pageshow", filter);
}
