MATCH (l:ReachLabel {project: $project}) USING INDEX l:ReachLabel(project, id_hash)
WHERE l.id_hash >= $start
WITH l.project AS project, l.id_hash AS id_hash ORDER BY project, id_hash LIMIT $most
RETURN collect(id_hash)
