MATCH (m:ReachMark {project: $project}) WHERE m.subject IS NOT NULL
RETURN m.subject, m.kind, m.text, m.time, coalesce(m.runs, '') ORDER BY m.subject
