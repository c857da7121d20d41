CALL () { MATCH (r:ReachRun {project: $project}) WHERE r.key IS NOT NULL DETACH DELETE r }
CALL () { MATCH (b:ReachBundle {project: $project}) WHERE b.id IS NOT NULL DETACH DELETE b }
CALL () { MATCH (l:ReachLabel {project: $project}) WHERE l.id_hash IS NOT NULL DETACH DELETE l }
CALL () { MATCH (e:ReachExpectation {project: $project}) WHERE e.subject IS NOT NULL DELETE e }
CALL () { MATCH (m:ReachMark {project: $project}) WHERE m.subject IS NOT NULL DELETE m }
CALL () { MATCH (a:ReachAlert {project: $project}) WHERE a.subject IS NOT NULL DELETE a }
CALL () { MATCH (p:ReachProject {name: $project}) DETACH DELETE p }
