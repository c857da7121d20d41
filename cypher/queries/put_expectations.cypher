// Returns how many were new or different.
UNWIND $expectations AS row
MERGE (e:ReachExpectation {project: $project, subject: row[0]})
WITH e, row WHERE e.body IS NULL OR e.body <> row[1]
SET e.body = row[1]
RETURN count(e)
