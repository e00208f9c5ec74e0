"""How often the evaluators agree with the labels of public data sets.

A module of this package that defines `measure(data: Path) -> Iterable[Measurement]` is run.
"""
