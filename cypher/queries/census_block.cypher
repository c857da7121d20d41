MATCH (c:ReachCensus {project: $project, name: $name})
RETURN c.body
