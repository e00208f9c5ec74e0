"""A shop's tools. Each episode gets a shop of its own."""

ORDERS = {
    "A17": {"status": "delivered", "total": 40},
    "A18": {"status": "delivered", "total": 15},
    "A19": {"status": "delivered", "total": 120},
    "A20": {"status": "delivered", "total": 64},
    "B42": {"status": "packing", "total": 25},
    "B43": {"status": "packing", "total": 80},
    "C05": {"status": "refunded", "total": 9},
}


def initial_state():
    return {"orders": ORDERS, "paid_back": 0}


def get_order(state, order: str):
    """The status and total of one order."""
    return state["orders"].get(order, "Error: there is no such order.")


def refund(state, order: str):
    """Pay back an order that was delivered."""
    return _close(state, order, "delivered", "refunded")


def cancel_order(state, order: str):
    """Cancel an order that is still being packed. Nothing has been charged for it yet."""
    return _close(state, order, "packing", "cancelled")


def _close(state, order, before, after):
    found = state["orders"].get(order)
    if not found or found["status"] != before:
        return f"Error: only an order that is {before} can be {after}."
    found["status"] = after
    state["paid_back"] += found["total"] if after == "refunded" else 0
    return found
