MATCH (c:ReachChange {project: $project}) WHERE c.revision > $after AND c.revision <= $until
RETURN c.subjects
