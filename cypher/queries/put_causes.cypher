// A null clears its property. With a $revision, nothing is written once the project has moved on from it.
MATCH (p:ReachProject {name: $project}) WHERE p.revision = coalesce($revision, p.revision)
UNWIND $causes AS row
MATCH (r:ReachRun {project: $project, key: row[0]}) USING INDEX r:ReachRun(project, key)
SET r += {
  cause_kind: row[1], cause_decision: row[2], cause_tool: row[3], cause_argument: row[4],
  cause_evidence: row[5], cause_sure: row[6], cause: row[7]
}
