// The Run page: ties the transcript to the path drawn beside it.
"use strict";

const turns = [...document.querySelectorAll(".turn")];
let current = null;

// Choosing a state again goes on to its next visit.
const graph = new BehaviourGraph(document.querySelector(".network"), (state) => {
  const visits = turns.filter((turn) => turn.dataset.state === state);
  location.replace(`#${visits[(visits.indexOf(document.querySelector(".turn:target")) + 1) % visits.length].id}`);
});

// States snake down two columns in the order first met, so that the path reads like the transcript.
const order = graph.nodes.filter((node) => !node.end).map((node) => node.id);
order.unshift("start");
order.push(graph.nodes.find((node) => node.end && node.id !== "start").id);
const places = new Map(order.map((id, index) => [id, { x: [-1, 1, 1, -1][index % 4] * 140, y: Math.floor(index / 2) * 112 }]));
for (const edge of graph.edges) {
  edge.straight = order.indexOf(edge.to) === order.indexOf(edge.from) + 1;
  edge.angle = Math.PI * (places.get(edge.from).x < 0 ? 0.75 : 0.25);  // A loop keeps clear of the way in.
}
Object.assign(graph, { size: order.length, allEdges: true, layOut: () => places });

// A long path is not shrunk past reading: the view slides along it instead.
function bringIntoView(state) {
  const { clientWidth: width, clientHeight: height } = document.querySelector(".network");
  const scale = Math.min(1, width / 540), reach = height / scale / 2 - 45, last = places.get(order.at(-1)).y;
  const y = last < 2 * reach ? last / 2 : Math.min(last - reach, Math.max(reach, places.get(state).y));
  graph.network.moveTo({ scale, position: { x: 0, y } });
}

function follow(turn) {
  if (!turn || turn === current) return;
  current = turn;
  if (graph.chosen === turn.dataset.state) return;
  graph.chosen = turn.dataset.state;
  graph.draw();
  bringIntoView(graph.chosen);
}

for (const turn of turns) {
  for (const name of ["mouseenter", "focusin"]) turn.addEventListener(name, () => follow(turn));
}
const followTarget = () => follow(turns.find((turn) => `#${turn.id}` === location.hash));
addEventListener("hashchange", followTarget);
followTarget();
follow(current ?? document.querySelector(".turn.at-fault") ?? turns[0]);
