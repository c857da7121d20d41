// Setting a property takes the head's lock, so of two callers with the same $before only one gets a row.
MATCH (:ReachProject {name: $project, generation: $generation})
MERGE (head:ReachCensus {project: $project, name: 'head'})
SET head.tries = coalesce(head.tries, 0) + 1
WITH head WHERE coalesce(head.body, '') = $before
SET head.body = $head
WITH head
CALL (head) { MATCH (c:ReachCensus {project: $project}) WHERE c.name IS NOT NULL AND c <> head AND NOT c.name IN $kept DELETE c }
CALL () { UNWIND $new AS row CREATE (:ReachCensus {project: $project, name: row[0], body: row[1]}) }
RETURN true
