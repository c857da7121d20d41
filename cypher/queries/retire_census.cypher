MATCH (c:ReachCensus {project: $project}) WHERE c.name IS NOT NULL
REMOVE c:ReachCensus SET c:ReachRetired
