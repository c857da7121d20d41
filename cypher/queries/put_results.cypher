MATCH (:ReachProject {name: $project, revision: $revision})
MERGE (c:ReachCensus {project: $project, name: $name})
SET c.body = $body
