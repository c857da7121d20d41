// A staged node without its usual label belongs to a graph that was discarded.
CALL () {
  MATCH (n:ReachStagedRun {project: $project}) USING INDEX n:ReachStagedRun(project, key) WHERE n.key IS NOT NULL
  RETURN n LIMIT $most
  UNION ALL
  MATCH (n:ReachStagedState {project: $project}) USING INDEX n:ReachStagedState(project, number) WHERE n.number >= 0
  RETURN n LIMIT $most
  UNION ALL
  MATCH (n:ReachStagedWording {project: $project}) USING INDEX n:ReachStagedWording(project, number) WHERE n.number >= 0
  RETURN n LIMIT $most
}
WITH collect(n) AS nodes
FOREACH (n IN nodes | REMOVE n:ReachStagedRun:ReachStagedState:ReachStagedWording)
FOREACH (n IN [each IN nodes WHERE NOT (each:ReachRun OR each:ReachState OR each:ReachWording)] | SET n:ReachRetired)
RETURN size(nodes)
