"""Alerts in a terminal."""

from collections.abc import Sequence

from rich.text import Text

from evalkeel.alerts.alerter import Checked
from evalkeel.history.alert_log import Alert
from evalkeel.report.terminal import show, styled
from evalkeel.report.text import one_line

_STYLES = {"critical": "bold red", "warning": "yellow", "recovered": "green"}


def print_alerts(alerts: Sequence[Alert]) -> None:
    for alert in alerts:
        label = alert.severity if alert.status == "active" else alert.status
        about = f"  {alert.kind}  {one_line(alert.suite)} / {one_line(alert.model)}  "
        show(
            Text.assemble(styled(label, _STYLES.get(label, "")), about, styled(alert.id, "dim")),
            f"  {alert.message}",
            *(f"  Not sent to {name}: {why}" for name, why in alert.undelivered.items() if why),
        )


def print_check(checked: Checked) -> None:
    print_alerts([*checked.alerts, *checked.ended])
    troubled = {alert.series for alert in checked.alerts}
    for info in checked.series:
        if info.series not in troubled:
            runs = f"{info.runs} runs" if info.runs > 1 else "1 run, and drift needs a second"
            name = f"{one_line(info.suite)} / {one_line(info.model)}"
            show(Text.assemble(styled("ok", "green"), f"  {name}: no active alert ({runs})"))
    if any(not alert.once for alert in checked.alerts):
        show("To accept a new level: evalkeel alerts accept ID")
