"""Pages: what the dashboard, the one-file report and the static site share."""
