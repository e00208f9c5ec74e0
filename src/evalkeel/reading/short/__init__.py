"""Decides whether a free-form reply gives a short reference as its answer.

`keys` splits a reference into its alternatives, and `reply` keeps the part of a reply that counts.
`names`, `values`, `phrases` and `lists` find candidates. `marks` and `opposites` say why one is not
the reply's answer. `matching` chooses, and says when it is unsure.
"""
