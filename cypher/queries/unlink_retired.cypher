// One state can have a relationship from every run, which is too many for DETACH DELETE.
MATCH (n:ReachRetired {project: $project}) USING INDEX n:ReachRetired(project)
WITH n LIMIT $most
MATCH (n)-[link]-()
WITH link LIMIT $links
WITH collect(DISTINCT link) AS links
FOREACH (link IN links | DELETE link)
