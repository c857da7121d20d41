// Called, not looked up: a hosted server may list the function, and raise when it is used.
RETURN gds.version()
