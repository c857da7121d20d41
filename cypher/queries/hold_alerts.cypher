MATCH (:ReachProject {name: $project})
UNWIND $subjects AS subject
MERGE (a:ReachAlert {project: $project, subject: subject})
// Writing takes the node's lock before its time is read.
SET a.subject = subject
WITH a WHERE coalesce(a.held_until, 0.0) <= $free_by
SET a.held_until = $until
RETURN a.subject
