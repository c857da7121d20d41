MATCH (p:ReachProject {name: $project, revision: $revision})
SET p.causes_revision = $revision
