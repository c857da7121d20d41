CREATE (:ReachChange {project: $project, revision: $revision, subjects: $subjects})
