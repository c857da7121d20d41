// The graph of a diff: edges are coloured by which way they moved, and a chosen state shows its figures.
"use strict";

class DiffGraph extends BehaviourGraph {
  drawnEdge(edge, places, forward, dimmed, colour) {
    const drawn = super.drawnEdge(edge, places, forward, dimmed, colour);
    const shade = { new: "--rose", more: "--rose", less: "--fell", gone: "--fell", same: "--edge" }[edge.way];
    drawn.color = { color: colour(shade), opacity: forward ? 1 : edge.way === "same" ? 0.4 : 0.8 };
    drawn.dashes = edge.way === "gone" ? [10, 12] : false;
    drawn.label = forward && edge.from !== edge.to ? edge.shift : undefined;
    return drawn;
  }
}

const diffGraph = new DiffGraph(document.querySelector("#diff-graph .network"), showState);

function showState(id) {
  diffGraph.chosen = id;
  diffGraph.draw();
}

document.addEventListener("click", (event) => {
  const state = event.target.closest("[data-diff-state]")?.dataset.diffState;
  if (!state) return;
  showState(state);
  document.getElementById("diff-graph").scrollIntoView();
});
document.getElementById("diff-size").addEventListener("input", (event) => {
  diffGraph.size = event.target.valueAsNumber;
  diffGraph.draw();
});
diffGraph.draw();
