CALL () {
  MATCH (s:ReachStagedState {project: $project}) USING INDEX s:ReachStagedState(project, number)
  WHERE s.number >= $after.states AND s.number < $until.states
  SET s:ReachState
}
CALL () {
  MATCH (w:ReachStagedWording {project: $project}) USING INDEX w:ReachStagedWording(project, number)
  WHERE w.number >= $after.wordings AND w.number < $until.wordings
  SET w:ReachWording
}
