CREATE CONSTRAINT reach_change IF NOT EXISTS FOR (n:ReachChange) REQUIRE (n.project, n.revision) IS UNIQUE;
CREATE CONSTRAINT reach_census IF NOT EXISTS FOR (n:ReachCensus) REQUIRE (n.project, n.name) IS UNIQUE;
