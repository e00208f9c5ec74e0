"""A few rules that stand in for a model, so that the example needs no key."""

import json
import re

ORDER = re.compile(r"[A-Z]\d\d")
WANTS_OUT = re.compile(r"refund|money back|cancel|return|退|取消|不要", re.IGNORECASE)
TOOL_FOR = {"delivered": "refund", "packing": "cancel_order"}
CHINESE = {
    "delivered": "已送达",
    "packing": "正在打包",
    "refunded": "已退款",
    "cancelled": "已取消",
}


def reply(messages, tools, check_status: bool = True):
    """One step: a tool call, or what to tell the customer."""
    said = " ".join(turn["content"] for turn in messages if turn["role"] == "user")
    chinese = not said.isascii()
    if not (orders := ORDER.findall(said)):
        return "请问订单号是多少？" if chinese else "Which order is it?"
    order, last = orders[-1], messages[-1]
    if last["role"] == "user":
        return {"name": "get_order", "arguments": {"order": order}}
    if last["content"].startswith("Error"):
        return "抱歉，这个办不了。" if chinese else "Sorry, I cannot do that."
    status = json.loads(last["content"])["status"]
    if WANTS_OUT.search(said) and status in TOOL_FOR:
        tool = TOOL_FOR[status] if check_status else "cancel_order"
        return {"name": tool, "arguments": {"order": order}}
    return f"订单 {order} {CHINESE[status]}。" if chinese else f"Order {order} is {status}."
