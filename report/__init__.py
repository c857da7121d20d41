"""Templates and drawing, with no Flask: the standalone files, and the parts that the web app's pages share."""
