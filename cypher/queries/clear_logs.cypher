// The keys that waited, and the old graph's log of changes. $revision is null if that graph is still in use.
CALL () {
  MATCH (n:ReachWaiting {project: $project}) USING INDEX n:ReachWaiting(project, key)
  WHERE n.key IS NOT NULL RETURN n LIMIT $most
  UNION ALL
  MATCH (n:ReachChange {project: $project}) USING INDEX n:ReachChange(project, revision)
  WHERE n.revision <= $revision RETURN n LIMIT $most
}
WITH collect(n) AS nodes
FOREACH (n IN nodes | DELETE n)
RETURN size(nodes)
