UNWIND $keys AS key
MATCH (w:ReachWaiting {project: $project, key: key}) USING INDEX w:ReachWaiting(project, key)
DELETE w
