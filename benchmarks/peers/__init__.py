"""`evalkeel run` beside other tools, on one job: ask each case, match exactly, keep every row."""
