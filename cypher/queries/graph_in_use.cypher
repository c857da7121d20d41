OPTIONAL MATCH (p:ReachProject {name: $project})
RETURN p.generation, p.rebuild_phase
