MATCH (w:ReachWaiting {project: $project}) USING INDEX w:ReachWaiting(project, key)
WHERE w.key >= ''
WITH w.project AS project, w.key AS key ORDER BY project, key LIMIT $most
RETURN collect(key)
