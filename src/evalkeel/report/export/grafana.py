"""A Grafana dashboard over our metrics, and the files that provision it."""

from pathlib import Path
from typing import Any

import yaml
from grafana_foundation_sdk.builders import bargauge, common, dashboard, prometheus, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.common import DataSourceRef
from grafana_foundation_sdk.models.dashboard import VariableOption, VariableRefresh

from evalkeel.base.files import write_text

_SOURCE = DataSourceRef(type_val="prometheus", uid="evalkeel-prometheus")
_CHOSEN = '{suite=~"$suite", model=~"$model"}'
_SERIES = "{{suite}} / {{model}}"
_DASHBOARDS_IN_GRAFANA = "/etc/grafana/provisioning/dashboards/evalkeel"


def write_grafana(folder: Path, prometheus_url: str, target: str) -> list[Path]:
    """`folder/provisioning` is laid out as Grafana's own. `target` is what Prometheus scrapes."""
    source = {"name": "evalkeel", "uid": _SOURCE.uid, "type": "prometheus", "access": "proxy"}
    provider = {"name": "evalkeel", "type": "file", "options": {"path": _DASHBOARDS_IN_GRAFANA}}
    scrape = {"job_name": "evalkeel", "static_configs": [{"targets": [target]}]}
    documents = {
        "provisioning/datasources/evalkeel.yaml": {
            "apiVersion": 1,
            "datasources": [source | {"url": prometheus_url}],
        },
        "provisioning/dashboards/evalkeel.yaml": {"apiVersion": 1, "providers": [provider]},
        "prometheus.yml": {"scrape_configs": [scrape]},
    }
    texts = {name: yaml.safe_dump(content, sort_keys=False) for name, content in documents.items()}
    texts["provisioning/dashboards/evalkeel/evalkeel.json"] = dashboard_json()
    for name, text in texts.items():
        write_text(folder / name, text)
    return [folder / name for name in texts]


def dashboard_json() -> str:
    board = dashboard.Dashboard("evalkeel").uid("evalkeel").time("now-30d", "now").refresh("5m")
    for label in ("suite", "model"):
        board.with_variable(
            dashboard.QueryVariable(label)
            .datasource(_SOURCE)
            .query(f"label_values(evalkeel_runs, {label})")
            .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
            .multi(True)
            .include_all(True)
            .all_value("(?s).*")
            .current(VariableOption(text="All", value="$__all"))
        )
    # A range query, since only those give their series in the order of their labels.
    histogram = _query(f"sum by (range) (evalkeel_cases_by_score{_CHOSEN})", "{{range}}")
    last = common.ReduceDataOptions().calcs(["lastNotNull"])
    panels = [
        _over_time("Category means", "category_score", "category", "percentunit"),
        bargauge.Panel()
        .title("Score histogram")
        .min(0)
        .reduce_options(last)
        .with_target(histogram),
        _over_time("Latency, P50 and P95", "latency_seconds", "percentile", "s"),
        _over_time("Tokens in a run", "tokens", "kind", "short"),
        _over_time("Active alerts", "active_alerts", "severity", "short").decimals(0).min(0),
        _over_time("Pass rate", "pass_rate", None, "percentunit"),
        _over_time("Named metrics", "metric_score", "metric", "percentunit"),
        _over_time("Must-pass failures", "must_pass_failed", None, "short").decimals(0).min(0),
    ]
    for number, panel in enumerate(panels, 1):
        board.with_panel(panel.id(number).datasource(_SOURCE).span(12).height(9))
    return f"{JSONEncoder(sort_keys=True, indent=2).encode(board.build())}\n"


def _over_time(title: str, metric: str, label: str | None, unit: str) -> Any:
    legend = f"{_SERIES}: {{{{{label}}}}}" if label else _SERIES
    query = _query(f"evalkeel_{metric}{_CHOSEN}", legend)
    shown = common.VizLegendOptions().show_legend(True)
    return timeseries.Panel().title(title).unit(unit).legend(shown).with_target(query)


def _query(expression: str, legend: str) -> Any:
    return prometheus.Dataquery().ref_id("A").expr(expression).legend_format(legend).range()
