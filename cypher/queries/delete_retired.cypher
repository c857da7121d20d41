// Returns how many it looked at, and how many runs it deleted.
MATCH (n:ReachRetired {project: $project}) USING INDEX n:ReachRetired(project)
WITH n LIMIT $most
WITH count(n) AS found, collect(CASE WHEN NOT EXISTS { (n)--() } THEN n END) AS bare
WITH found, bare, size([n IN bare WHERE n.key IS NOT NULL]) AS runs
FOREACH (n IN bare | DELETE n)
RETURN found, runs
