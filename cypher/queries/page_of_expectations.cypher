MATCH (e:ReachExpectation {project: $project}) USING INDEX e:ReachExpectation(project, subject)
WHERE e.subject >= $start
WITH e ORDER BY e.project, e.subject LIMIT $most
RETURN e.subject, e.body
