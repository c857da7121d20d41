// include states
LIMIT $most
