// include wordings
LIMIT $most
