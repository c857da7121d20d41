MATCH (r:ReachRun {project: $project}) USING INDEX r:ReachRun(project, key)
WHERE r.key IS NOT NULL AND r.task_id IN $task_ids
RETURN DISTINCT r.task_id
