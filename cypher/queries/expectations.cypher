MATCH (e:ReachExpectation {project: $project}) WHERE e.subject IS NOT NULL
RETURN e.body
