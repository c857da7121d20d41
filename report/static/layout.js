// Places states in rows from the start down to the ends. The same graph always gets the same picture.
"use strict";

function layOut(nodes, edges) {
  const COLUMN = 245, ROW = 122;
  const states = nodes.filter((node) => !node.end).sort((a, b) => a.depth - b.depth || (a.id < b.id ? -1 : 1));
  const widest = Math.max(5, Math.ceil(Math.sqrt(states.length * 0.9)));
  const neighbours = new Map(nodes.map((node) => [node.id, []]));
  for (const edge of edges.filter((each) => each.from !== each.to)) {
    neighbours.get(edge.from).push({ id: edge.to, weight: edge.weight, before: false });
    neighbours.get(edge.to).push({ id: edge.from, weight: edge.weight, before: true });
  }

  // A state goes below the earlier state that most often leads to it, unless that would make the picture tall.
  const deepest = Math.max(5, Math.ceil(states.length / widest));
  const rows = [["start"]], rowOf = new Map([["start", 0]]);
  let lastRow = 1;
  for (const state of states) {
    const parents = neighbours.get(state.id).filter((each) => each.before && rowOf.has(each.id));
    const parent = parents.sort((a, b) => b.weight - a.weight)[0];
    let row = Math.min(deepest, Math.max(lastRow - 1, parent ? rowOf.get(parent.id) + 1 : lastRow));
    while (rows[row]?.length >= widest) row += 1;
    (rows[row] ??= []).push(state.id);
    rowOf.set(state.id, row);
    lastRow = Math.max(lastRow, row);
  }
  rows.push(["end-well", "end-badly"]);
  const drawn = rows.map((row) => row.filter((id) => neighbours.has(id))).filter((row) => row.length);

  // Each row is then ordered by where its states' neighbours are, which removes most crossings.
  const places = new Map();
  const place = (row, level) => row.forEach((id, column) => {
    const spread = level === drawn.length - 1 ? 2 : 1;
    places.set(id, { x: (column - (row.length - 1) / 2) * COLUMN * spread, y: level * ROW });
  });
  const pull = (id) => {
    const near = neighbours.get(id);
    const weight = near.reduce((sum, each) => sum + each.weight, 0);
    return near.reduce((sum, each) => sum + each.weight * places.get(each.id).x, 0) / (weight || 1);
  };
  drawn.forEach(place);
  for (let sweep = 0; sweep < 6; sweep += 1) {
    drawn.slice(0, -1).forEach((row, level) => {
      const pulls = new Map(row.map((id) => [id, pull(id)]));
      place(row.sort((a, b) => pulls.get(a) - pulls.get(b)), level);
    });
  }
  return places;
}
