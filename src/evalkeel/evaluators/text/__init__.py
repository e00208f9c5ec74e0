"""What the text evaluators share: normalising, references, patterns, JSON and refusals."""
