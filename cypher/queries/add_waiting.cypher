UNWIND $keys AS key
MERGE (:ReachWaiting {project: $project, key: key})
