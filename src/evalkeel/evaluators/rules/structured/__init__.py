"""What `json` and `tool_call` share: finding JSON, comparing fields, and checking schemas."""
