// Draws the behaviour graph: the busiest states first, with one path or one state brought forward.
"use strict";

// More than this cannot be told apart, and makes dragging slow.
const MOST_EDGES_DRAWN = 400;

class BehaviourGraph {
  constructor(element, onChoose) {
    const data = JSON.parse(element.querySelector("script").textContent);
    this.nodes = data.nodes;
    this.edges = data.edges.sort((a, b) => b.weight - a.weight);
    this.size = 20;
    this.allEdges = false;
    this.path = [];
    this.chosen = null;
    this.byAgent = false;
    this.layOut = layOut;
    this.network = new vis.Network(element, {}, {
      physics: false,
      layout: { improvedLayout: false, randomSeed: 1 },
      interaction: { zoomView: false, selectConnectedEdges: false },
      nodes: { margin: 7, chosen: false, font: { size: 14, color: "#1c2127", face: "system-ui, sans-serif" } },
      edges: { chosen: false, arrowStrikethrough: false },
    });
    this.network.on("click", (event) => {
      const node = this.nodes.find((each) => each.id === event.nodes[0]);
      if (node && !node.end) onChoose(node.id);
    });
    // A plain scroll moves the page, so that the graph is no trap on the way down.
    element.addEventListener("wheel", (event) => {
      event.stopPropagation();
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.network.moveTo({ scale: this.network.getScale() * (event.deltaY < 0 ? 1.15 : 1 / 1.15) });
    }, { capture: true, passive: false });
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
  }

  // Returns how many states are drawn.
  draw() {
    const lit = new Set(this.path);
    // Many kinds of opening request would crowd out what the agent then does, so only a row of them comes first.
    const states = this.nodes.filter((node) => !node.end);
    const later = new Set(states.filter((node) => node.opens).slice(5));
    const busiest = [...states.filter((node) => !later.has(node)), ...later].slice(0, Math.max(0, this.size - lit.size));
    const wanted = new Set([...busiest.map((node) => node.id), ...lit, this.chosen]);
    const nodes = this.nodes.filter((node) => node.end || wanted.has(node.id));
    const present = new Set(nodes.map((node) => node.id));
    const between = this.edges.filter((edge) => present.has(edge.from) && present.has(edge.to));
    const steps = new Set(this.path.slice(1).map((id, index) => `${this.path[index]}>${id}`));
    const main = this.mainEdges(between);
    const forward = (edge) => (lit.size ? steps.has(edge.id) : edge.from === this.chosen);
    const edges = between.filter((edge, place) => (this.allEdges && place < MOST_EDGES_DRAWN) || main.has(edge) || forward(edge));

    const places = this.layOut(nodes, between);
    const shape = [...present].join();
    const kept = shape === this.shape && { position: this.network.getViewPosition(), scale: this.network.getScale() };
    this.shape = shape;
    const style = getComputedStyle(document.documentElement);
    const colour = (name) => style.getPropertyValue(name).trim();
    this.drawn = {
      nodes: nodes.map((node) => this.drawnNode(node, places.get(node.id), lit, colour)),
      edges: edges.map((edge) => this.drawnEdge(edge, places, forward(edge), lit.size > 0, colour)),
    };
    this.network.setData(this.drawn);
    if (kept) this.network.moveTo(kept); else this.fit();
    return nodes.filter((node) => !node.end).length;
  }

  // vis-network leaves a tenth of the room empty, and the labels need it.
  fit() {
    this.network.fit();
    this.network.moveTo({ scale: Math.min(1, this.network.getScale() * 1.08) });
  }

  // Wires up the controls that the report and the Graph page share. `changed` is told of every change.
  control(changed) {
    const byId = (id) => document.getElementById(id);
    const agents = new Map(this.nodes.filter((node) => node.agent).map((node) => [node.agent, node.agentColor]));
    byId("graph-agents").hidden = !agents.size;
    for (const [agent, colour] of [...agents].sort().slice(0, 12)) {
      const swatch = Object.assign(document.createElement("span"), { className: "swatch", textContent: agent });
      swatch.style.background = colour;
      byId("legend-agents").append(swatch);
    }
    const read = () => {
      this.size = byId("graph-size").valueAsNumber;
      this.allEdges = byId("graph-all-edges").checked;
      this.byAgent = byId("graph-by-agent").checked && agents.size > 0;
      byId("legend-agents").hidden = !this.byAgent;
      byId("legend-rates").hidden = this.byAgent;
    };
    for (const id of ["graph-size", "graph-all-edges", "graph-by-agent"]) {
      byId(id).addEventListener("input", () => { read(); changed(); });
    }
    read();
  }

  // Each state's two heaviest ways out and its heaviest way in. The edges come heaviest first.
  mainEdges(edges) {
    const out = new Map(), entered = new Set(), main = new Set();
    for (const edge of edges) {
      const count = out.get(edge.from) ?? 0;
      if (count < 2 || edge.color || (edge.from !== edge.to && !entered.has(edge.to))) main.add(edge);
      out.set(edge.from, count + 1);
      if (edge.from !== edge.to) entered.add(edge.to);
    }
    return main;
  }

  drawnNode(node, place, lit, colour) {
    const forward = lit.has(node.id) || node.id === this.chosen;
    const faded = lit.size > 0 && !forward;
    const byAgent = this.byAgent && !node.end;
    const fill = byAgent ? node.agentColor ?? "#ecece8" : node.color;
    const label = byAgent && node.agent ? `${node.label}\n▸ ${node.agent.slice(0, 27)}` : node.label;
    return {
      id: node.id, label, shape: node.shape, ...place, lit: lit.has(node.id),
      color: { background: faded ? colour("--card") : fill, border: colour(forward ? "--lit" : faded ? "--rule" : "--edge") },
      font: { color: faded ? colour("--edge") : "#1c2127" },
      borderWidth: node.id === this.chosen ? 5 : forward ? 2.5 : 1,
    };
  }

  drawnEdge(edge, places, forward, dimmed, colour) {
    const from = places.get(edge.from), to = places.get(edge.to);
    const loop = edge.from === edge.to;
    const own = edge.troubled ? colour("--bad") : edge.color;
    const straight = edge.straight ?? (to.y > from.y && to.y - from.y < 150);
    return {
      id: edge.id, from: edge.from, to: edge.to, width: Math.min(loop ? 3 : 9, Math.max(forward ? 2 : 0, edge.width)),
      label: edge.label ?? (forward && !loop ? `${edge.action} ×${edge.weight}` : undefined),
      font: { size: 12, color: colour(forward ? "--lit" : "--ink"), strokeWidth: 4, strokeColor: colour("--card") },
      color: { color: own || colour(forward ? "--lit" : "--edge"), opacity: forward ? 1 : dimmed ? 0.15 : own ? 1 : 0.6 },
      dashes: Boolean(edge.troubled),
      smooth: straight ? false : { type: "curvedCW", roundness: 0.2 },
      arrows: { to: { enabled: !loop, scaleFactor: 0.55 } },
      selfReference: { size: 13, angle: edge.angle ?? Math.PI / 2, renderBehindTheNode: true },
    };
  }
}
