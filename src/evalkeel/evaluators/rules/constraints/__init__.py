"""Instructions that a program can verify: the kinds of IFEval, in Chinese and English."""
