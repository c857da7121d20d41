// The driver pays for every value it decodes, so a run is one text, and a path is sent once.
// include chosen_runs
RETURN r.path, r.verdict, r.checks, collect(r.facts)
