UNWIND $keys AS key
MATCH (r:ReachRun {project: $project, key: key}) USING INDEX r:ReachRun(project, key)
RETURN r.facts, r.verdict, r.path, r.checks, r.digest, r.body
