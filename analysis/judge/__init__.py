"""`agent-reach judge`: verdicts from a model of your own. Nothing else in the analysis calls one."""
