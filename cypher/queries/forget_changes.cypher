MATCH (c:ReachChange {project: $project}) WHERE c.revision <= $revision
CALL (c) { DELETE c } IN TRANSACTIONS OF 10000 ROWS
