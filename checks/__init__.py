"""One run to its flags and effects, with a file for each kind of flag. The standard library is enough."""
