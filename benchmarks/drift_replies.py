"""LLMDrift's GPT-4 replies of March, then June, with a real SMTP server and a webhook listening.

python -m benchmarks.drift_replies DATA
"""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks.measuring import evalkeel, print_table, write_jsonl
from tests.support.server import StandIn
from tests.support.smtp import mail_server


def steps(rows, folder, hook, inbox):
    def check(step):
        printed = evalkeel(folder, "check", "--json", statuses=(0, 1)).output
        alerts = json.JSONDecoder().raw_decode(printed, printed.index("{"))[0]["alerts"]
        own = ", ".join(alert["kind"] for alert in alerts if not alert["part_of"])
        parts = ", ".join(alert["kind"] for alert in alerts if alert["part_of"])
        return step, own or "none", parts, len(hook.calls), len(inbox.messages)

    for month, snapshot in zip(("03", "06"), sorted({row["model"] for row in rows}), strict=True):
        path = write_jsonl(folder / "prime.jsonl", (r for r in rows if r["model"] == snapshot))
        evalkeel(folder, "score", path, "--name", "gpt-4", "--at", f"2023-{month}-15")
        yield check(snapshot)
    yield check("checked again")


def main():
    lines = Path(sys.argv[1], "llmdrift", "prime_gpt-4.jsonl").read_bytes().splitlines()
    hook = StandIn()
    hook.reply = lambda _: {}
    with tempfile.TemporaryDirectory() as folder, mail_server() as inbox:
        mail = {"address": "team@example.com", "smtp_host": "127.0.0.1", "smtp_port": inbox.port}
        channels = [{"type": "webhook", "url": hook.url}, {"type": "email", **mail}]
        Path(folder, "evalkeel.yaml").write_text(json.dumps({"alerts": {"channels": channels}}))
        print_table(
            ("after", "alerts", "told inside it", "webhook posts so far", "emails so far"),
            steps(list(map(json.loads, lines)), Path(folder), hook, inbox),
        )
    hook.close()
    print(*(f"\n{mail['Subject']}\n\n{mail.get_content()}" for mail in inbox.messages))


if __name__ == "__main__":
    main()
