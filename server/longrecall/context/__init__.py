"""How a prompt fits its budget: pure functions over plain values."""
