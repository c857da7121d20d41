MATCH (r:ReachUnchecked)
RETURN r.project, r.key LIMIT $most
