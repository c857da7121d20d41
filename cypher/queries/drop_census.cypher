CALL () { MATCH (c:ReachCensus {project: $project}) WHERE c.name IS NOT NULL DELETE c }
CALL () { MATCH (c:ReachChange {project: $project}) WHERE c.revision IS NOT NULL DELETE c }
