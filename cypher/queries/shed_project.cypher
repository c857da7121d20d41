// Up to $most of each kind of node that a project without runs can have many of.
CALL () {
  MATCH (n:ReachLabel {project: $project}) WHERE n.id_hash IS NOT NULL RETURN n LIMIT $most
  UNION ALL
  MATCH (n:ReachExpectation {project: $project}) WHERE n.subject IS NOT NULL RETURN n LIMIT $most
  UNION ALL
  MATCH (n:ReachMark {project: $project}) WHERE n.subject IS NOT NULL RETURN n LIMIT $most
}
WITH collect(n) AS nodes
FOREACH (n IN nodes | DETACH DELETE n)
RETURN size(nodes)
