UNWIND $keys AS key
MATCH (r:ReachRun {project: $project, key: key}) USING INDEX r:ReachRun(project, key)
MATCH (twin:ReachStagedRun {project: $project, key: key}) USING INDEX twin:ReachStagedRun(project, key)
SET twin.verdict = r.verdict
