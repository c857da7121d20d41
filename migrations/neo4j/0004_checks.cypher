CREATE CONSTRAINT reach_expectation IF NOT EXISTS FOR (n:ReachExpectation) REQUIRE (n.project, n.subject) IS UNIQUE;

// Opening the store gives these runs their flags and effects, and takes the label off.
MATCH (r:ReachRun) WHERE r.checks IS NULL
CALL (r) { SET r:ReachUnchecked } IN TRANSACTIONS OF 10000 ROWS;
