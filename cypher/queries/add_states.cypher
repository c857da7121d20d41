MATCH (p:ReachProject {name: $project})
SET p += $counts
FOREACH (row IN $states | CREATE (s:ReachState {project: $project, runs: 0}) SET s += row)
FOREACH (row IN $wordings | CREATE (w:ReachWording {project: $project}) SET w += row)
