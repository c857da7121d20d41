MATCH (r:ReachRun {project: $project}) USING INDEX r:ReachRun(project, key)
WHERE r.key >= $start
WITH r.project AS project, r.key AS key ORDER BY project, key LIMIT $most
RETURN collect(key)
