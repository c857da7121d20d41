CREATE CONSTRAINT reach_alert IF NOT EXISTS FOR (n:ReachAlert) REQUIRE (n.project, n.subject) IS UNIQUE;
