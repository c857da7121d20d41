MATCH (:ReachProject {name: $project})
MERGE (m:ReachMark {project: $project, subject: $subject})
SET m.kind = $kind, m.text = $text, m.time = $time, m.runs = $runs
