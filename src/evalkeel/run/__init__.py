"""The engine and the record that it leaves: rows, the run directory, the report, verification."""
