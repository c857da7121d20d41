// Up to $most of each kind of node that a project without runs can have many of.
CALL () {
  MATCH (n:ReachLabel {project: $project}) USING INDEX n:ReachLabel(project, id_hash)
  WHERE n.id_hash IS NOT NULL RETURN n LIMIT $most
  UNION ALL
  MATCH (n:ReachExpectation {project: $project}) USING INDEX n:ReachExpectation(project, subject)
  WHERE n.subject IS NOT NULL RETURN n LIMIT $most
  UNION ALL
  MATCH (n:ReachMark {project: $project}) USING INDEX n:ReachMark(project, subject)
  WHERE n.subject IS NOT NULL RETURN n LIMIT $most
}
WITH collect(n) AS nodes
FOREACH (n IN nodes | DETACH DELETE n)
RETURN size(nodes)
