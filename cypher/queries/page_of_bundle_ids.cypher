MATCH (b:ReachBundle {project: $project}) USING INDEX b:ReachBundle(project, id)
WHERE b.id >= $start
WITH b.project AS project, b.id AS id ORDER BY project, id LIMIT $most
RETURN collect(id)
