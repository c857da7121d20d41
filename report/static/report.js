// Ties the report's findings, tables and controls to its graph.
"use strict";

const graph = new BehaviourGraph(document.querySelector(".network"), chooseState);
const about = document.getElementById("about");
const hint = [...about.childNodes];

function redraw(title = "") {
  const lit = document.getElementById("graph-lit");
  lit.textContent = title;
  lit.hidden = !title;
  document.getElementById("graph-shown").textContent = `Showing ${graph.draw()}`;
}

function chooseState(id, path = [], title = "") {
  const staysOnPath = !path.length && graph.path.includes(id);
  graph.chosen = id;
  if (!staysOnPath) graph.path = path;
  about.replaceChildren(...(id ? [document.getElementById(`about-${id}`).content.cloneNode(true)] : hint));
  about.scrollTop = 0;
  redraw(staysOnPath ? document.getElementById("graph-lit").textContent : title);
}

document.addEventListener("click", (event) => {
  const chosen = event.target.closest("[data-state], [data-path]")?.dataset;
  if (!chosen) return;
  chooseState(chosen.state ?? chosen.at, chosen.path?.split(" "), chosen.title);
  // A finding is met at a state that other runs pass through too, so it brings its own examples.
  const examples = event.target.closest("[data-path]")?.closest(".finding")?.querySelector(".examples");
  if (examples) about.replaceChildren(Object.assign(document.createElement("h3"), { textContent: chosen.title }), examples.cloneNode(true));
  document.getElementById("graph").scrollIntoView();
  about.focus({ preventScroll: true });
});

graph.control(() => redraw(document.getElementById("graph-lit").textContent));
document.getElementById("graph-reset").addEventListener("click", () => {
  graph.shape = null;
  chooseState(null);
});
redraw();

// A link to a finding opens it, also where it is folded away.
addEventListener("hashchange", () => {
  const target = document.querySelector(".finding:target");
  for (const folded of [target?.closest("details"), target?.querySelector("details")]) if (folded) folded.open = true;
  target?.scrollIntoView();
});
