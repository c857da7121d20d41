// The graph that a rebuild is making has labels of its own, so that no query for the one in use finds it.
CREATE CONSTRAINT reach_staged_state IF NOT EXISTS FOR (n:ReachStagedState) REQUIRE (n.project, n.id) IS UNIQUE;
CREATE CONSTRAINT reach_staged_state_number IF NOT EXISTS FOR (n:ReachStagedState) REQUIRE (n.project, n.number) IS UNIQUE;
CREATE CONSTRAINT reach_staged_wording IF NOT EXISTS FOR (n:ReachStagedWording) REQUIRE (n.project, n.number) IS UNIQUE;
CREATE CONSTRAINT reach_staged_run IF NOT EXISTS FOR (n:ReachStagedRun) REQUIRE (n.project, n.key) IS UNIQUE;
CREATE CONSTRAINT reach_waiting IF NOT EXISTS FOR (n:ReachWaiting) REQUIRE (n.project, n.key) IS UNIQUE;
CREATE INDEX reach_staged_run_id IF NOT EXISTS FOR (n:ReachStagedRun) ON (n.project, n.id_hash);
CREATE INDEX reach_retired IF NOT EXISTS FOR (n:ReachRetired) ON (n.project);
CALL db.awaitIndex('reach_staged_run_id');
CALL db.awaitIndex('reach_retired');
