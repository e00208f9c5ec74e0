async def add_one(number: int) -> int:
    """Add one to a number.

    Args:
        number: The number to add to.
    """
    return number + 1
