// The driver pays for every value it decodes, so a run is one text. None of its parts holds a line break.
UNWIND $keys AS key
MATCH (r:ReachRun {project: $project, key: key}) USING INDEX r:ReachRun(project, key)
RETURN r.facts + '\n' + r.verdict + '\n' + r.path + '\n' + coalesce(r.checks, '')
