"""The schema, as steps. Released steps never change: add a new one at the end.

`{blob}`, `{time}` and `{utc_day}` are all that SQLite and PostgreSQL spell differently.
"""

# A run that claims a time after it was made is dated by its making. While that time is still to
# come, it also goes before every run that was made after it, so that it can hide none of them.
REDATE = (
    """UPDATE eval_runs SET timestamp = coalesce((
        SELECT min(later.claimed) FROM eval_runs later
        WHERE eval_runs.claimed > CURRENT_TIMESTAMP AND later.in_trends
            AND later.test_suite = eval_runs.test_suite AND later.model_name = eval_runs.model_name
            AND later.created > eval_runs.created AND later.claimed < eval_runs.created
    ), created) WHERE claimed > created""",
    """UPDATE eval_categories
        SET day = (SELECT {utc_day} FROM eval_runs WHERE run_no = eval_categories.run_no)
        WHERE run_no IN (SELECT run_no FROM eval_runs WHERE claimed > created)""",
)

MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        """CREATE TABLE eval_runs (
            run_no INTEGER PRIMARY KEY,
            run_id TEXT NOT NULL UNIQUE,
            test_suite TEXT NOT NULL,
            model_name TEXT NOT NULL,
            model_version TEXT,
            timestamp {time} NOT NULL,
            created {time} NOT NULL,
            in_trends BOOLEAN NOT NULL,
            digest TEXT,
            summary TEXT NOT NULL
        )""",
        "CREATE INDEX eval_runs_by_series ON eval_runs (test_suite, model_name, timestamp)",
        """CREATE TABLE eval_rows (
            run_no INTEGER NOT NULL,
            case_id TEXT NOT NULL,
            repeat INTEGER NOT NULL,
            category TEXT NOT NULL,
            difficulty TEXT NOT NULL,
            status TEXT NOT NULL,
            score DOUBLE PRECISION,
            latency_s DOUBLE PRECISION,
            input_tokens BIGINT,
            output_tokens BIGINT,
            detail TEXT NOT NULL,
            line_start BIGINT NOT NULL
        )""",
        "CREATE INDEX eval_rows_by_case ON eval_rows (run_no, case_id)",
        """CREATE TABLE eval_categories (
            run_no INTEGER NOT NULL,
            day TEXT NOT NULL,
            category TEXT NOT NULL,
            scored BIGINT NOT NULL,
            score_sum DOUBLE PRECISION NOT NULL,
            timed BIGINT NOT NULL,
            latency_sum DOUBLE PRECISION NOT NULL
        )""",
        "CREATE INDEX eval_categories_by_run ON eval_categories (run_no)",
        "CREATE TABLE eval_case_lists (hash TEXT PRIMARY KEY, cases {blob} NOT NULL)",
        """CREATE TABLE eval_columns (
            run_no INTEGER NOT NULL,
            part INTEGER NOT NULL,
            case_list TEXT NOT NULL,
            scores {blob} NOT NULL,
            flags {blob} NOT NULL,
            latencies {blob} NOT NULL,
            output_tokens {blob} NOT NULL,
            PRIMARY KEY (run_no, part)
        )""",
        "CREATE TABLE eval_alerts (id TEXT PRIMARY KEY, alert TEXT NOT NULL)",
        """CREATE VIEW eval_results AS
            SELECT run_id, case_id, category, difficulty, score, latency_s, input_tokens,
                output_tokens, model_name, model_version, test_suite, timestamp, detail,
                repeat, status, in_trends
            FROM eval_rows JOIN eval_runs USING (run_no)""",
    ),
    (
        "ALTER TABLE eval_runs ADD COLUMN claimed {time}",
        "UPDATE eval_runs SET claimed = timestamp",
        *REDATE,
    ),
    (
        "ALTER TABLE eval_runs ADD COLUMN replaces TEXT",
        "CREATE INDEX eval_runs_by_original ON eval_runs (replaces)",
        "ALTER TABLE eval_columns ADD COLUMN metric TEXT",
        """CREATE TABLE eval_scores (
            run_no INTEGER NOT NULL,
            case_id TEXT NOT NULL,
            repeat INTEGER NOT NULL,
            category TEXT NOT NULL,
            metric TEXT NOT NULL,
            status TEXT NOT NULL,
            score DOUBLE PRECISION,
            passed BOOLEAN
        )""",
        "CREATE INDEX eval_scores_by_run ON eval_scores (run_no)",
        """CREATE VIEW eval_metric_results AS
            SELECT run_id, case_id, repeat, category, metric, status, score, passed, model_name,
                model_version, test_suite, timestamp, in_trends
            FROM eval_scores JOIN eval_runs USING (run_no)""",
    ),
)
