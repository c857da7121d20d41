CALL () {
  MATCH (s:ReachState {project: $project}) USING INDEX s:ReachState(project, number) WHERE s.number >= 0
  WITH s LIMIT $most
  REMOVE s:ReachState SET s:ReachRetired
  RETURN count(*) AS states
}
CALL () {
  MATCH (w:ReachWording {project: $project}) USING INDEX w:ReachWording(project, number) WHERE w.number >= 0
  WITH w LIMIT $most
  REMOVE w:ReachWording SET w:ReachRetired
  RETURN count(*) AS wordings
}
RETURN states + wordings
